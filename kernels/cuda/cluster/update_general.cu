// UpdateCenters for any number of clusters (see update.cuh).
//
// A lane owns a column and each warp has its own sums in shared memory, so no two threads add to
// the same place. That needs no atomics, and is as fast when one cluster takes every row.
#include "kernels/cuda/cluster/update.cuh"

namespace parsimony::cuda {
namespace {

constexpr int slab_threads = 64, run_length = 112, rows_at_once = 16;

template <class T>
__global__ void __launch_bounds__(slab_threads)
    general_update_kernel(const __grid_constant__ UpdatePlan<T> plan) {
  constexpr int warps = slab_threads / warp_size;
  const UpdateCentersOf<T>& op = plan.op;
  const int first_cluster = static_cast<int>(blockIdx.z) * run_length,
            clusters = min(run_length, op.k - first_cluster), end = plan.end_row(),
            column = block_id() * warp_size + lane_id();
  auto* const sums = reinterpret_cast<double*>(dynamic_shared());  // clusters x threads
  int* const members = reinterpret_cast<int*>(sums + clusters * slab_threads);
  const auto cluster_of = [&](int row) { return row < end ? op.labels[row] - first_cluster : -1; };

  for (int k = 0; k < clusters; ++k) sums[k * slab_threads + thread_id()] = 0;
  for (int k = thread_id(); k < clusters; k += slab_threads) members[k] = 0;
  __syncthreads();
  for (int row = plan.first_row() + thread_id(); row < end; row += slab_threads) {
    if (const int k = cluster_of(row); within(k, clusters)) atomicAdd(members + k, 1);
  }
  const bool has_column = column < op.rows.dim;
  for (int row = plan.first_row() + warp_id() * rows_at_once; has_column && row < end;
       row += warps * rows_at_once) {
    float values[rows_at_once];
    int owners[rows_at_once];
#pragma unroll
    for (int i = 0; i < rows_at_once; ++i) {
      values[i] = row + i < end ? float{op.x[op.rows.offset(row + i, column)]} : 0;
      owners[i] = cluster_of(row + i);
    }
#pragma unroll
    for (int i = 0; i < rows_at_once; ++i) {
      if (within(owners[i], clusters)) sums[owners[i] * slab_threads + thread_id()] += values[i];
    }
  }
  __syncthreads();
  for (int k = warp_id(); has_column && k < clusters; k += warps) {
    double sum = 0;
    for (int warp = 0; warp < warps; ++warp)
      sum += sums[k * slab_threads + warp * warp_size + lane_id()];
    if (column == 0) plan.count(first_cluster + k, members[k]);
    float* const center = plan.center(first_cluster + k, column);
    if (plan.parts > 1) {
      *plan.part_sum(first_cluster + k, column) = static_cast<float>(sum);
    } else if (op.smoothing.moves(members[k])) {
      *center = plan.smoothed(*center, sum * per_member(members[k]));
    }
  }
}

}  // namespace

template <class T>
void run_general_update(Context& context, const UpdateCentersOf<T>& op) {
  // A part writes k sums, which should be less than the rows that it reads.
  const int parts =
      std::clamp(ceil_div(2 * context.multiprocessors(), ceil_div(op.rows.dim, warp_size)), 1,
                 std::max(op.rows.count / (2 * op.k), 1));
  const int rows_per_part = round_up(ceil_div(op.rows.count, parts), rows_at_once);
  run_update<T>(context, {op, rows_per_part, ceil_div(op.rows.count, rows_per_part)},
                [&](const UpdatePlan<T>& plan, int slabs) {
                  launch(context, general_update_kernel<T>,
                         {dim3(slabs, plan.parts, ceil_div(op.k, run_length)), slab_threads,
                          std::size_t{2 * slab_threads + 1} * std::min(op.k, run_length)},
                         plan);
                });
}

template void run_general_update(Context&, const UpdateCenters&);
template void run_general_update(Context&, const UpdateCentersOf<Bf16>&);

}  // namespace parsimony::cuda
