// Both the scores and the clusters' sums are cuBLAS products. Atomic sums would be slower when a
// few clusters take every row.
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>

#include "benchmarks/cuda/unfused.h"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {
namespace {

template <class Body>
void thrust_for(Context& context, Index count, const Body& body) {
  thrust::for_each_n(thrust::cuda::par_nosync.on(context.stream()),
                     thrust::counting_iterator<int>(0), static_cast<int>(count), body);
  context.count_launch();
}

}  // namespace

void run_unfused(Context& context, const ClusterLoss& op) {
  const UpdateCenters update = op.update;
  const ClusterPenalty pull = op.pull;
  const Rows rows = update.rows;
  const int n = rows.count, dim = rows.dim, k = update.k;
  Workspace& workspace = context.workspace();
  const Scratch<float> transposed(workspace, rows.interleave > 1 ? rows.size() : 0),
      by_row(workspace, Index{n} * k), by_center(workspace, Index{k} * dim),
      per_center(workspace, k);
  float *const scores = by_row.data(), *const sums = by_center.data(),
               *const totals = per_center.data();
  int* const labels = op.assign.labels;
  const float* x = rows.interleave > 1 ? transposed.data() : update.x;
  if (rows.interleave > 1)
    run(context, Transpose{rows.groups(), dim, rows.interleave, update.x, transposed.data()});

  // Scores are centres x rows, so that the threads of the argmin read neighbouring values.
  sum_columns(
      context, dim, k,
      [=] __device__(int d, Index c) {
        return update.centers[c * dim + d] * update.centers[c * dim + d];
      },
      [=] __device__(Index c, float norm) { totals[c] = norm; });
  run(context, Matmul{.rows = k,
                      .columns = n,
                      .depth = dim,
                      .a = update.centers,
                      .b = x,
                      .b_transposed = true,
                      .c = scores});
  thrust_for(context, n, [=] __device__(int i) {
    Least best{INFINITY, 0};
    for (int c = 0; c < k; ++c) best += {totals[c] - 2 * scores[Index{c} * n + i], c};
    labels[i] = best.index;
  });

  float* const one_hot = scores;  // rows x centres
  thrust_for(context, Index{n} * k,
             [=] __device__(int at) { one_hot[at] = labels[at / k] == at % k ? 1 : 0; });
  run(context, ColumnSum{n, k, one_hot, totals});
  run(context, Matmul{.rows = k,
                      .columns = dim,
                      .depth = n,
                      .a = one_hot,
                      .a_transposed = true,
                      .b = x,
                      .c = sums});
  thrust_for(context, Index{k} * dim, [=] __device__(int at) {
    const int c = at / dim, members = static_cast<int>(totals[c]);
    if (at % dim == 0) update.hits[c] += update.counts[c] = members;
    if (update.smoothing.moves(members))
      update.centers[at] = update.smoothing.of_sum(members) * sums[at] +
                           (1 - update.smoothing.alpha) * update.centers[at];
  });

  thrust_for(context, rows.size(), [=] __device__(int at) {
    const int row = at / (dim * rows.interleave) * rows.interleave + at % rows.interleave;
    pull.dx[at] =
        pull.scale *
        (pull.x[at] - pull.centers[Index{labels[row]} * dim + at / rows.interleave % dim]);
  });
  check(cublasSetPointerMode(context.blas(), CUBLAS_POINTER_MODE_DEVICE), "cublasSetPointerMode");
  check(cublasSdot(context.blas(), static_cast<int>(rows.size()), pull.dx, 1, pull.dx, 1,
                   pull.penalty),
        "cublasSdot");
  check(cublasSetPointerMode(context.blas(), CUBLAS_POINTER_MODE_HOST), "cublasSetPointerMode");
  context.count_launch();
  run(context, Scale{1, 0.5F / (pull.scale * pull.scale * static_cast<float>(rows.size())),
                     pull.penalty, pull.penalty});
}

}  // namespace parsimony::cuda
