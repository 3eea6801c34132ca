// What the two kernels for UpdateCenters share. In both, a block sums a slab of 32 columns over a
// part of the rows, for a run of the clusters: the grid is (slabs, parts, runs).
//
// Long rows give enough slabs to fill the GPU, and each block then smooths its own. Short rows are
// cut into parts, whose sums a second kernel adds in order. Long sums are kept in double, so that
// many equal rows have that row as their mean.
#pragma once

#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

template <class T>
struct UpdatePlan {
  UpdateCentersOf<T> op;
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
template <class T>
void run_update(Context& context, UpdatePlan<T> plan,
                const std::function<void(const UpdatePlan<T>&, int)>& start) {
  const UpdateCentersOf<T>& op = plan.op;
  const Index size = Index{op.k} * op.rows.dim, stored_parts = plan.parts > 1 ? plan.parts : 0;
  const Scratch<float> sums(context.workspace(), stored_parts * size);
  const Scratch<int> members(context.workspace(), stored_parts * op.k);
  plan.sums = sums.data();
  plan.members = members.data();
  start(plan, ceil_div(op.rows.dim, warp_size));
  if (plan.parts == 1) return;

  const Divisor by_dim(op.rows.dim);
  sum_columns<Pair>(
      context, plan.parts, size,
      [=] __device__(int part, Index i) {
        const int cluster = by_dim.divide(static_cast<int>(i)).quotient;
        return Pair{plan.sums[part * size + i],
                    static_cast<double>(plan.members[Index{part} * plan.op.k + cluster])};
      },
      [=] __device__(Index i, Pair total) {
        const auto [cluster, column] = by_dim.divide(static_cast<int>(i));
        const int rows = static_cast<int>(total.second);
        const float old = plan.op.centers[i];
        if (column == 0) {
          plan.op.hits[cluster] += rows;
          plan.op.counts[cluster] = rows;
        }
        if (plan.op.smoothing.moves(rows))
          plan.op.centers[i] = plan.smoothed(old, total.first * per_member(rows));
      });
}

template <class T>
void run_general_update(Context& context, const UpdateCentersOf<T>& op);

}  // namespace parsimony::cuda
