// score[i, k] = |mu_k|^2 - 2 x_i.mu_k, which ranks centres as the distance |x_i - mu_k|^2 does.
//
// A block scores 128 rows against 128 centres, with any multiplier. The norms are summed from the
// stages as they pass through shared memory, so rows and centres are read once. A warp has 16 whole
// rows of the tile, and so a row's scores are all in the registers of four neighbouring lanes.
#pragma once

#include "kernels/cuda/product/wgmma_tile.cuh"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

using ScoreTile = Tile<128, 128, 16, 128>;
using WarpgroupScoreTile = WarpgroupTile<1, 128, 3>;  // two blocks fit on a multiprocessor

PARSIMONY_HD constexpr int stage_depth_of(Multiplier multiplier) {
  return multiplier == Multiplier::wgmma ? swizzled_depth : stage_depth;
}

// Channel rows, where they lie: lines are positions in the map, and cells are rows.
template <class T>
struct InterleavedRows : SeparableSource<T> {
  using Place = int;
  Rows rows;
  Divisor by_interleave;

  __device__ Place line(int, int position) const {
    return position < rows.dim ? position * rows.interleave : -1;
  }
  __device__ Place cell(int row) const {
    const auto [image, channel] = by_interleave.divide(row);
    return row < rows.count ? image * rows.dim * rows.interleave + channel : -1;
  }
};

template <Multiplier M, class RowOperand>
struct Scoring {
  static constexpr Multiplier multiplier = M;
  static constexpr std::size_t shared_floats =
      M == Multiplier::wgmma
          ? warpgroup_shared_floats<WarpgroupScoreTile, RowOperand>
          : stages<M> * stage_floats<ScoreTile, RowOperand, SumOverCells<Matrix>>;
  int row_count, k;
  RowOperand rows;
  SumOverCells<Matrix> centers;
};

// Calls body(scoring) with the operands that suit op's rows.
template <Multiplier M, class T, class Body>
void with_scoring(const AssignOf<T>& op, const Matrix& centers, const Body& body) {
  const Rows& rows = op.rows;
  if (rows.interleave == 1) {
    return body(Scoring<M, SumOverCells<MatrixOf<T>>>{
        rows.count, op.k, {MatrixOf<T>::of(op.x, rows.count, rows.dim, rows.dim)}, {centers}});
  }
  body(Scoring<M, SumOverLines<InterleavedRows<T>>>{
      rows.count,
      op.k,
      {{{op.x, packs_of_four(rows.interleave, op.x)}, rows, Divisor(rows.interleave)}},
      {centers}});
}

struct Scores {
  ScoreTile::Sums of;  // infinite past the last centre
  float row_norms[ScoreTile::thread_rows];
  const float* center_norms;  // of the tile, in shared memory
};

// Each thread sums its share of two rows and two centres, numbered as its rows of the tile.
struct Norms {
  static constexpr bool wants_a = true;
  float of_row[2] = {}, of_center[2] = {};

  __device__ std::uint32_t see_a(int i, float value) {
    of_row[i] += value * value;
    return round_for_mma(value);
  }
  // The order of a line's cells does not matter to its norm.
  __device__ void see_b(const float* stage) {
#pragma unroll 1
    for (int n = 0; n < 2; ++n) {
      const int half = (n + lane_id() / 4) % 2;  // neighbouring lines take turns at the banks
      const float* const cells = stage + 16 * half + lane_id() % 4 * 4;
      of_center[0] += squared_norm(load<Pack<4>>(cells + ScoreTile::row(0) * swizzled_depth));
      of_center[1] += squared_norm(load<Pack<4>>(cells + ScoreTile::row(1) * swizzled_depth));
    }
  }
};

template <Multiplier M, class RowOperand>
__device__ __forceinline__ Scores score_tile(const Scoring<M, RowOperand>& scoring,
                                             const TilePosition& at) {
  Norms norms;
  Scores scores;
  if constexpr (M == Multiplier::wgmma) {
    scores.of =
        multiply_by_warpgroups<WarpgroupScoreTile>(scoring.rows, scoring.centers, at, norms);
  } else {
    scores.of = multiply_tile<ScoreTile, M>(
        scoring.rows, scoring.centers, at, [&](const auto& rows, const auto& centers) {
#pragma unroll
          for (int i = 0; i < 2; ++i) {
            norms.of_row[i] += squared_norm(rows.fragment(ScoreTile::warp_row() + 8 * i));
            norms.of_center[i] += squared_norm(centers.fragment(ScoreTile::warp_row() + 8 * i));
          }
        });
  }

  auto& center_norms = block_shared<float[ScoreTile::columns]>();
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    scores.row_norms[i] = warp_total<4>(norms.of_row[i]);
    const float norm = warp_total<4>(norms.of_center[i]);
    const int center = ScoreTile::row(i);
    if (lane_id() % 4 == 0) center_norms[center] = at.column + center < scoring.k ? norm : INFINITY;
  }
  __syncthreads();
  scores.center_norms = center_norms;
#pragma unroll
  for (int j = 0; j < ScoreTile::thread_columns; ++j) {
    const float norm = center_norms[ScoreTile::column(j)];
#pragma unroll
    for (int i = 0; i < 2; ++i) scores.of(i, j) = norm - 2 * scores.of(i, j);
  }
  return scores;
}

// Scores in memory, in one or more parts that add up. A part has a line for each row, with its
// scores and then its norm, and a last line with the centres' norms. Lines are whole sectors.
struct ScoreTable {
  int rows, k;
  float* values = nullptr;

  PARSIMONY_HD int norm_column() const { return round_up(k, 8); }
  PARSIMONY_HD int pitch() const { return norm_column() + 8; }
  PARSIMONY_HD Index part_size() const { return Index{rows + 1} * pitch(); }
  PARSIMONY_HD float* line(int row, int part = 0) const {
    return values + part * part_size() + Index{row} * pitch();
  }
};

// Fills a table of one part, with float32 accuracy.
void store_scores(Context& context, const Assign& op, const ScoreTable& table);

}  // namespace parsimony::cuda
