// Where one stage of the tile product lies in shared memory.
//
// A stage is 16 depths of `Extent` rows or columns ("outers"). A sum may take its terms in any
// order, so lane 4 g + t reads depths 4 t .. 4 t + 3 of outer g and feeds two mma steps with them.
// tests/kernels/cuda_geometry_test.cpp checks that no access has a bank conflict.
#pragma once

#include "kernels/common.h"

namespace parsimony::cuda {

inline constexpr int stage_depth = 16;

// Which of an operand's indices is contiguous in memory.
enum class Contiguous { depth, outer };

template <int Extent, Contiguous Along>
struct TileLayout {
  static constexpr bool by_depth = Along == Contiguous::depth;
  // A line is contiguous, here and in global memory.
  static constexpr int lines = by_depth ? Extent : stage_depth;
  static constexpr int cells = by_depth ? stage_depth : Extent;
  // By depth, eight lanes' vectors fill the 32 banks. By outer, the padding and the order of the
  // lines put lane 4 g + t on bank 8 t + g.
  static constexpr int line_stride = by_depth ? cells : cells + 8;
  static constexpr int size = lines * line_stride;

  PARSIMONY_HD static constexpr int place(int line, int cell) {
    return (by_depth ? line : line % 4 * 4 + line / 4) * line_stride + cell;
  }
  PARSIMONY_HD static constexpr int at(int outer, int depth) {
    return by_depth ? place(outer, depth) : place(depth, outer);
  }
};

}  // namespace parsimony::cuda
