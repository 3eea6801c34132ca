// Counter-based randomness: a number is a hash of a key and a counter. There is no state to save,
// and every device, thread count and process count draws the same values.
#pragma once

#include <cmath>

#include "kernels/common.h"

namespace parsimony {

struct Random {
  std::uint64_t key = 0;

  // An independent generator for one purpose, layer, step or draw.
  PARSIMONY_HD Random fork(std::uint64_t stream) const { return {mix(~bits(stream))}; }

  PARSIMONY_HD std::uint64_t bits(std::uint64_t counter) const {
    return mix(key + (counter + 1) * 0x9E3779B97F4A7C15ULL);
  }

  // In the open interval (0, 1), so that its logarithm is finite and not zero.
  PARSIMONY_HD double uniform(std::uint64_t counter) const {
    return (static_cast<double>(bits(counter) >> 12) + 0.5) * 0x1p-52;
  }

  PARSIMONY_HD int below(std::uint64_t counter, int bound) const {
    return static_cast<int>((bits(counter) >> 32) * bound >> 32);
  }

  double normal(std::uint64_t counter) const {
    return std::sqrt(-2 * std::log(uniform(2 * counter))) *
           std::cos(6.283185307179586 * uniform(2 * counter + 1));
  }

  // Element `position` of a random permutation of 0..count-1: a Feistel cipher on the next power
  // of four, applied until it lands in range.
  PARSIMONY_HD Index permute(Index position, Index count) const {
    int half = 1;
    while (Index{1} << (2 * half) < count) ++half;
    const std::uint64_t mask = (1ULL << half) - 1;
    do {
      std::uint64_t left = position >> half;
      std::uint64_t right = position & mask;
      for (int round = 0; round < 6; ++round) {
        const std::uint64_t mixed = left ^ (bits(right * 8 + round) & mask);
        left = right;
        right = mixed;
      }
      position = static_cast<Index>(left << half | right);
    } while (position >= count);
    return position;
  }

  // SplitMix64's finaliser.
  PARSIMONY_HD static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
  }
};

}  // namespace parsimony
