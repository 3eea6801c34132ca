// Reading that runs beside the work on what was read before.
#pragma once

#include <future>

namespace parsimony {

// Calls use(i, load(i)) for each i below `count`, in order. While one part is used, the next is
// loaded on another thread, so no more than two are ever held.
template <class Load, class Use>
void with_one_ahead(std::size_t count, const Load& load, const Use& use) {
  if (count == 0) return;
  auto coming = std::async(std::launch::deferred, std::cref(load), std::size_t{0});
  for (std::size_t i = 0; i < count; ++i) {
    auto part = coming.get();
    if (i + 1 < count) coming = std::async(std::launch::async, std::cref(load), i + 1);
    use(i, std::move(part));
  }
}

}  // namespace parsimony
