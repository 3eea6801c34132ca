#include "datasets/files/contents.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace parsimony {

ContentHash ContentHash::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string ContentHash::fingerprint() const { return fmt::format("x{:016x}", high); }

}  // namespace parsimony
