// sums[k, d] = the sum of x[i, d] over the rows labelled k, for one slab of 32 columns.
//
// A lane owns a column and each warp has its own sums in shared memory, so no two threads add to
// the same place. That needs no atomics, and is as fast when one cluster takes every row.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

struct Slab {
  static constexpr int rows_at_once = 16;  // loads in flight per lane
  int first_column;
  int first_row, end_row;  // first_row is a multiple of rows_at_once
  int first_cluster, clusters;
  bool four_rows_adjoin;  // channel rows, in aligned fours

  static std::size_t shared_floats(int clusters, int threads) {
    return std::size_t{1} * clusters * (threads + 1);
  }
};

__device__ inline void load_column(const UpdateCenters& op, const Slab& slab, int first_row,
                                   int column, float (&values)[Slab::rows_at_once]) {
#pragma unroll
  for (int i = 0; i < Slab::rows_at_once; i += 4) {
    const int row = first_row + i;
    Pack<4> four{};
    if (slab.four_rows_adjoin && row < slab.end_row)
      four = load<Pack<4>>(op.x + op.rows.offset(row, column));
#pragma unroll
    for (int j = 0; j < 4; ++j)
      values[i + j] = !slab.four_rows_adjoin && row + j < slab.end_row
                          ? op.x[op.rows.offset(row + j, column)]
                          : four[j];
  }
}

// Calls finish(cluster, column, sum, members) for each of the slab's clusters and columns.
template <class Finish>
__device__ void sum_slab(const UpdateCenters& op, const Slab& slab, const Finish& finish) {
  const int threads = block_threads(), warps = threads / warp_size,
            column = slab.first_column + lane_id();
  float* const sums = dynamic_shared();  // clusters x threads
  int* const members = reinterpret_cast<int*>(sums + slab.clusters * threads);
  const auto cluster_of = [&](int row) {
    return row < slab.end_row ? op.labels[row] - slab.first_cluster : -1;
  };
  const auto is_here = [&](int cluster) { return cluster >= 0 && cluster < slab.clusters; };

  for (int k = 0; k < slab.clusters; ++k) sums[k * threads + thread_id()] = 0;
  for (int k = thread_id(); k < slab.clusters; k += threads) members[k] = 0;
  __syncthreads();
  for (int row = slab.first_row + thread_id(); row < slab.end_row; row += threads) {
    if (const int k = cluster_of(row); is_here(k)) atomicAdd(members + k, 1);
  }
  const bool has_column = column < op.rows.dim;
  for (int row = slab.first_row + warp_id() * Slab::rows_at_once; has_column && row < slab.end_row;
       row += warps * Slab::rows_at_once) {
    float values[Slab::rows_at_once];
    int clusters[Slab::rows_at_once];
    load_column(op, slab, row, column, values);
#pragma unroll
    for (int i = 0; i < Slab::rows_at_once; ++i) clusters[i] = cluster_of(row + i);
#pragma unroll
    for (int i = 0; i < Slab::rows_at_once; ++i) {
      if (is_here(clusters[i])) sums[clusters[i] * threads + thread_id()] += values[i];
    }
  }
  __syncthreads();
  for (int k = warp_id(); has_column && k < slab.clusters; k += warps) {
    float sum = 0;
    for (int warp = 0; warp < warps; ++warp)
      sum += sums[k * threads + warp * warp_size + lane_id()];
    finish(slab.first_cluster + k, column, sum, members[k]);
  }
}

// A centre that keeps its place is neither read nor written.
__device__ inline void smooth(const UpdateCenters& op, int cluster, int column, float sum,
                              int members) {
  if (column == 0) {
    op.counts[cluster] = members;
    op.hits[cluster] += members;
  }
  if (!op.smoothing.moves(members)) return;
  float& center = op.centers[Index{cluster} * op.rows.dim + column];
  center = op.smoothing.of_sum(members) * sum + (1 - op.smoothing.alpha) * center;
}

}  // namespace parsimony::cuda
