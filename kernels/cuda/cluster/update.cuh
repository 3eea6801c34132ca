// What the two kernels for UpdateCenters share. In both, a block sums a slab of 32 columns over a
// part of the rows, for a run of the clusters: the grid is (slabs, parts, runs).
//
// Long rows give enough slabs to fill the GPU, and each block then smooths its own. Short rows are
// cut into parts, whose sums a second kernel adds in order. Long sums are kept in double, so that
// many equal rows have that row as their mean.
#pragma once

#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

struct UpdatePlan {
  UpdateCenters op;
  int rows_per_part, parts;
  float* sums = nullptr;   // parts x k x dim
  int* members = nullptr;  // parts x k

  __device__ int first_row() const { return static_cast<int>(blockIdx.y) * rows_per_part; }
  __device__ int end_row() const {
    return first_row() + min(rows_per_part, op.rows.count - first_row());
  }

  // One thread for each cluster and part.
  __device__ void count(int cluster, int rows) const {
    if (parts > 1) {
      members[blockIdx.y * op.k + cluster] = rows;
    } else {
      op.counts[cluster] = rows;
      op.hits[cluster] += rows;
    }
  }
  __device__ float* part_sum(int cluster, int column) const {
    return sums + (Index{blockIdx.y} * op.k + cluster) * op.rows.dim + column;
  }
  __device__ float* center(int cluster, int column) const {
    return op.centers + (cluster * op.rows.dim + column);
  }
  __device__ float smoothed(float old, double mean) const {
    return op.smoothing.alpha * static_cast<float>(mean) + (1 - op.smoothing.alpha) * old;
  }
};

// 0 for no rows.
__device__ inline double per_member(int members) { return members > 0 ? 1.0 / members : 0; }

// `plan` has no memory yet. start(plan, slabs) launches the kernel.
void run_update(Context& context, UpdatePlan plan,
                const std::function<void(const UpdatePlan&, int)>& start);

void run_general_update(Context& context, const UpdateCenters& op);

}  // namespace parsimony::cuda
