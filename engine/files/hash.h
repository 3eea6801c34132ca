// A hash that is the same on every machine and with every compiler, for keys that are stored.
#pragma once

#include <xxhash.h>

#include <cstdint>
#include <ranges>

namespace parsimony {

template <std::ranges::contiguous_range Values>
std::uint64_t stable_hash(const Values& values) {
  return XXH3_64bits(std::data(values), std::size(values) * sizeof(*std::data(values)));
}

}  // namespace parsimony
