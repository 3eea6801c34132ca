// score[i, k] = |mu_k|^2 - 2 x_i.mu_k, which ranks centres as the distance |x_i - mu_k|^2 does.
//
// A block scores 128 rows against 128 centres with the tile product. The norms are summed from the
// stages as they pass through shared memory, so rows and centres are read once. A warp has 32 whole
// rows of the tile, and so a row's scores are all in the registers of four neighbouring lanes.
#pragma once

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/tile_product.cuh"

namespace parsimony::cuda {

using ScoreTile = Tile<128, 128, 32, 128>;

// Channel rows, where they lie: lines are positions in the map, and cells are rows.
struct InterleavedRows : SeparableSource {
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

template <class RowOperand>
struct Scoring {
  static constexpr int shared_floats =
      stages * stage_floats<ScoreTile, RowOperand, SumOverCells<Matrix>>;
  Assign op;
  RowOperand rows;
  SumOverCells<Matrix> centers;
  float error;  // relative, in a product
};

// Calls body(scoring, precision as a type) with the operands that suit op's rows.
template <class Body>
void with_scoring(const Assign& op, Precision precision, const Body& body) {
  const Rows& rows = op.rows;
  const SumOverCells<Matrix> centers{Matrix::of(op.centers, op.k, rows.dim, rows.dim)};
  const auto with_rows = [&]<class RowOperand>(const RowOperand& operand) {
    // Both factors are rounded: to 11 bits in tf32, and to 22 in three passes.
    const float rounding = precision == Precision::tf32 ? 0x1p-10F : 0x1p-20F;
    const Scoring<RowOperand> scoring{op, operand, centers,
                                      rounding + dot_product_error(rows.dim / stage_depth)};
    if (precision == Precision::tf32)
      return body(scoring, std::integral_constant<Precision, Precision::tf32>{});
    body(scoring, std::integral_constant<Precision, Precision::fp32>{});
  };
  if (rows.interleave == 1)
    return with_rows(SumOverCells<Matrix>{Matrix::of(op.x, rows.count, rows.dim, rows.dim)});
  with_rows(SumOverLines<InterleavedRows>{
      {{op.x, packs_of_four(rows.interleave, op.x)}, rows, Divisor(rows.interleave)}});
}

struct Scores {
  ScoreTile::Sums of;  // infinite past the last centre
  float row_norms[ScoreTile::thread_rows];
};

__device__ inline float squared_norm(const Pack<4>& v) {
  return v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + v[3] * v[3];
}

template <Precision P, class RowOperand>
__device__ __forceinline__ Scores score_tile(const Scoring<RowOperand>& scoring,
                                             const TilePosition& at) {
  constexpr int count = ScoreTile::thread_rows;
  float row_norms[count] = {}, center_norms[count] = {};
  Scores scores;
  // The tile is square, so a warp measures the centres that are numbered as its rows.
  scores.of = multiply_tile<ScoreTile, P>(
      scoring.rows, scoring.centers, at, [&](const auto& rows, const auto& centers) {
#pragma unroll
        for (int i = 0; i < count; ++i) {
          row_norms[i] += squared_norm(rows.fragment(ScoreTile::warp_row() + 8 * i));
          center_norms[i] += squared_norm(centers.fragment(ScoreTile::warp_row() + 8 * i));
        }
      });

  auto& norm_of_center = block_shared<float[ScoreTile::columns]>();
#pragma unroll
  for (int i = 0; i < count; ++i) {
    scores.row_norms[i] = warp_total<4>(row_norms[i]);
    const float norm = warp_total<4>(center_norms[i]);
    const int center = ScoreTile::row(i);
    if (lane_id() % 4 == 0)
      norm_of_center[center] = at.column + center < scoring.op.k ? norm : INFINITY;
  }
  __syncthreads();
#pragma unroll
  for (int j = 0; j < ScoreTile::thread_columns; ++j) {
    const float norm = norm_of_center[ScoreTile::column(j)];
#pragma unroll
    for (int i = 0; i < count; ++i) scores.of(i, j) = norm - 2 * scores.of(i, j);
  }
  return scores;
}

// One thread's terms of |x_row - center|^2, taken directly, when `threads` share them.
__device__ inline float distance_terms(const Rows& rows, const float* x, int row,
                                       const float* center, int thread, int threads) {
  const float* values = x + rows.start(row);
  float sum = 0;
#pragma unroll 4
  for (int d = thread; d < rows.dim; d += threads) {
    const float difference = values[Index{d} * rows.interleave] - center[d];
    sum += difference * difference;
  }
  return sum;
}

// Stores each row's k scores and then its norm, as rows x (k + 1). Returns a product's relative
// error.
float store_scores(Context& context, const Assign& op, Precision precision, float* scores);

}  // namespace parsimony::cuda
