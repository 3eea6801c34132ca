// labels[i] = argmin_k |x_i - mu_k|^2.
//
// Many rows: each block labels 128 of them in registers (assign.cuh). Few long rows would leave
// most of the GPU idle, so there the blocks share the depth, their scores are added up, and then a
// block labels each row.
#include "kernels/cuda/assign.cuh"

namespace parsimony::cuda {
namespace {

constexpr int tile_side = ScoreTile::rows;

template <Precision P, class Problem>
__global__ void __launch_bounds__(ScoreTile::threads)
    assign_kernel(const __grid_constant__ Problem scoring) {
  assign_tile<P>(scoring, static_cast<int>(blockIdx.x) * tile_side);
}

// The grid is (tiles down x tiles across, parts of the depth); the output is parts x rows x (k +
// 1).
template <Precision P, class Problem>
__global__ void __launch_bounds__(ScoreTile::threads)
    scores_kernel(const __grid_constant__ Problem scoring, DepthSplit split, float* output) {
  const int rows = scoring.op.rows.count, k = scoring.op.k, across = ceil_div(k, tile_side);
  const int tile = static_cast<int>(blockIdx.x), part = static_cast<int>(blockIdx.y);
  const TilePosition at{0, tile / across * tile_side, tile % across * tile_side, split.start(part),
                        split.start(part + 1)};
  Scores scores = score_tile<P>(scoring, at);
#pragma unroll
  for (int i = 0; i < ScoreTile::thread_rows; ++i) {
    const int row = at.row + ScoreTile::row(i);
    if (row >= rows) continue;
    float* line = output + (Index{part} * rows + row) * (k + 1);
    if (at.column + ScoreTile::column(0) == 0) line[k] = scores.row_norms[i];
#pragma unroll
    for (int j = 0; j < ScoreTile::thread_columns; ++j) {
      const int center = at.column + ScoreTile::column(j);
      if (center < k) line[center] = scores.of(i, j);
    }
  }
}

// One block per row.
__global__ void __launch_bounds__(1024)
    label_kernel(Assign op, const float* all_scores, float error) {
  const int row = static_cast<int>(blockIdx.x);
  const float* scores = all_scores + Index{row} * (op.k + 1);
  Least best{INFINITY, 0};
  for (int k = thread_id(); k < op.k; k += block_threads()) best += {scores[k], k};
  best = block_total(best);

  const float limit = best.value + tie_margin(error, scores[op.k], best.value);
  int candidates = 0;
  for (int k = thread_id(); k < op.k; k += block_threads())
    candidates += scores[k] <= limit ? 1 : 0;
  if (block_total(candidates) > 1 && limit < INFINITY) {
    best.value = INFINITY;
    for (int k = 0; k < op.k; ++k) {
      if (scores[k] <= limit)
        best += {block_total(distance_terms(op.rows, op.x, row, op.centers + Index{k} * op.rows.dim,
                                            thread_id(), block_threads())),
                 k};
    }
  }
  if (thread_id() == 0) op.labels[row] = best.index;
}

}  // namespace

float store_scores(Context& context, const Assign& op, Precision precision, float* scores) {
  const Index tiles = Index{ceil_div(op.rows.count, tile_side)} * ceil_div(op.k, tile_side),
              size = Index{op.rows.count} * (op.k + 1);
  const DepthSplit split = DepthSplit::of(op.rows.dim, tiles, context.multiprocessors());
  const Scratch<float> scratch(context.workspace(), split.parts > 1 ? split.parts * size : 0);
  float* const partial = split.parts > 1 ? scratch.data() : scores;
  float error = 0;
  with_scoring(op, precision, [&]<class Problem, class P>(const Problem& scoring, P) {
    launch(context, scores_kernel<P::value, Problem>,
           {dim3(tiles, split.parts), ScoreTile::threads, Problem::shared_floats}, scoring, split,
           partial);
    error = scoring.error;
  });
  if (split.parts > 1) {
    sum_columns(
        context, split.parts, size,
        [=] __device__(int part, Index i) { return partial[part * size + i]; },
        [=] __device__(Index i, float sum) { scores[i] = sum; });
  }
  return error;
}

void run(Context& context, const Assign& op) {
  const int tiles = ceil_div(op.rows.count, tile_side);
  if (tiles < context.multiprocessors() && op.rows.dim >= 256) {
    const Scratch<float> scores(context.workspace(), Index{op.rows.count} * (op.k + 1));
    const float error = store_scores(context, op, context.precision(), scores.data());
    return launch(context, label_kernel, {dim3(op.rows.count), op.rows.dim >= 8192 ? 1024 : 128},
                  op, scores.data(), error);
  }
  with_scoring(op, context.precision(), [&]<class Problem, class P>(const Problem& scoring, P) {
    launch(context, assign_kernel<P::value, Problem>,
           {dim3(tiles), ScoreTile::threads, Problem::shared_floats}, scoring);
  });
}

}  // namespace parsimony::cuda
