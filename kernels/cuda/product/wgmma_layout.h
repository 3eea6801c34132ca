// How Hopper's warpgroup product finds an operand in shared memory.
//
// An operand is lines of 32 floats that start at a multiple of 1024 bytes. The 16-byte cell j of
// line i lies at cell j ^ (i % 8), so that a column of cells covers every bank.
#pragma once

#include "kernels/common.h"

namespace parsimony::cuda {

inline constexpr int swizzled_depth = 32;

PARSIMONY_HD constexpr int swizzled(int line, int depth) {
  return line * swizzled_depth + (depth ^ (line % 8 * 4));
}

// Names the 8 depths that start at `address` in an operand's first line. The fields are the
// address, an offset that this layout does not use, the bytes from 8 lines to the next 8, all in
// units of 16, and the kind of swizzle.
PARSIMONY_HD constexpr std::uint64_t descriptor(std::uint32_t address) {
  return (address & 0x3FFFF) >> 4 | 1ULL << 16 | (1024ULL >> 4) << 32 | 1ULL << 62;
}

// bfloat16 may also be transposed: a line is then 64 rows or columns at one depth, and the next 64
// are `slab_bytes` further on, which is what the second field is for. This names 16 lines.
PARSIMONY_HD constexpr std::uint64_t transposed_descriptor(std::uint32_t address,
                                                           std::uint64_t slab_bytes) {
  return (descriptor(address) & ~(1ULL << 16)) | (slab_bytes >> 4) << 16;
}

}  // namespace parsimony::cuda
