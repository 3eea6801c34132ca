// labels[i] = argmin_k |x_i - mu_k|^2 for one block's 128 rows, without storing a score.
//
// The block walks through the centres 128 at a time. Where a score is too close to the best to be
// trusted (see tie_margin), the warp measures both distances directly.
#pragma once

#include "kernels/cuda/scores.cuh"

namespace parsimony::cuda {

// The whole warp measures one lane's candidate after another. Bit j of `candidates` is the lane's
// column j of the tile, and `earlier` is a centre of an earlier tile or -1. Returns the lane's
// best.
__device__ inline Least measure_candidates(const Assign& op, int row, int first_center,
                                           unsigned candidates, int earlier) {
  Least best = Least::none();
  while (const unsigned waiting = __ballot_sync(whole_warp, candidates != 0 || earlier >= 0)) {
    const int owner = __ffs(static_cast<int>(waiting)) - 1;
    int center = earlier;
    if (lane_id() == owner) {
      if (earlier < 0) {
        center = first_center + ScoreTile::column(__ffs(static_cast<int>(candidates)) - 1);
        candidates &= candidates - 1;
      }
      earlier = -1;
    }
    center = __shfl_sync(whole_warp, center, owner);
    const float distance =
        warp_total(distance_terms(op.rows, op.x, __shfl_sync(whole_warp, row, owner),
                                  op.centers + Index{center} * op.rows.dim, lane_id(), warp_size));
    if (lane_id() == owner) best += {distance, center};
  }
  return best;
}

template <Precision P, class RowOperand>
__device__ __forceinline__ void assign_tile(const Scoring<RowOperand>& scoring, int first_row) {
  constexpr int rows = ScoreTile::thread_rows, columns = ScoreTile::thread_columns;
  const Assign& op = scoring.op;
  // The least score so far, and the nearest centre so far, which after a tie may be another's.
  Least leaders[rows];
#pragma unroll
  for (Least& leader : leaders) leader = {INFINITY, 0};

  for (int first = 0; first < op.k; first += ScoreTile::columns) {
    Scores scores =
        score_tile<P>(scoring, {0, first_row, first, 0, ceil_div(op.rows.dim, stage_depth)});
#pragma unroll
    for (int i = 0; i < rows; ++i) {
      const int row = first_row + ScoreTile::row(i);
      const Least earlier = leaders[i];
      Least best = earlier;
#pragma unroll
      for (int j = 0; j < columns; ++j) {
        if (scores.of(i, j) < best.value) best = {scores.of(i, j), first + ScoreTile::column(j)};
      }
      leaders[i] = best = warp_total<4>(best);

      // A row with an infinity or NaN has no candidates, and keeps a label in range.
      const float limit = best.value + tie_margin(scoring.error, scores.row_norms[i], best.value);
      const bool usable = row < op.rows.count && limit < INFINITY;
      unsigned candidates = 0;
#pragma unroll
      for (int j = 0; j < columns; ++j)
        candidates |= usable && scores.of(i, j) <= limit ? 1U << j : 0;
      const bool earlier_is_close = usable && lane_id() % 4 == 0 && earlier.value <= limit;
      const bool tied = warp_total<4>(__popc(candidates) + (earlier_is_close ? 1 : 0)) > 1;

      const Least nearest = warp_total<4>(measure_candidates(
          op, row, first, tied ? candidates : 0, tied && earlier_is_close ? earlier.index : -1));
      if (nearest.index < op.k) leaders[i].index = nearest.index;
    }
  }
#pragma unroll
  for (int i = 0; i < rows; ++i) {
    const int row = first_row + ScoreTile::row(i);
    if (row < op.rows.count && lane_id() % 4 == 0) op.labels[row] = leaders[i].index;
  }
}

}  // namespace parsimony::cuda
