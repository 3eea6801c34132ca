// |x - mu|^2 measured directly, which is accurate however far both are from the origin.
#pragma once

#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

// Values `step` apart: a row, or a centre.
template <class T = float>
struct Strided {
  const T* values;
  int step = 1;

  PARSIMONY_HD static Strided row(const Rows& rows, const T* x, int row) {
    return {x + rows.start(row), rows.interleave};
  }
};

// One thread's terms, when `threads` share them. With `packs` both are contiguous, in aligned
// fours. Equal distances come out equal, since every pair of vectors has the same order of sums.
template <class T>
__device__ float distance_terms(Strided<T> a, Strided<> b, int dim, bool packs, int thread,
                                int threads) {
  float sum = 0;
  if (packs) {
#pragma unroll 4
    for (int d = 4 * thread; d < dim; d += 4 * threads) {
      const auto x = load_floats<4>(a.values + d), y = load_floats<4>(b.values + d);
      sum += squared_norm({{x[0] - y[0], x[1] - y[1], x[2] - y[2], x[3] - y[3]}});
    }
    return sum;
  }
#pragma unroll 8
  for (int d = thread; d < dim; d += threads) {
    const float difference = a.values[d * a.step] - b.values[d * b.step];
    sum += difference * difference;
  }
  return sum;
}

template <class T>
bool measured_in_packs(const Rows& rows, const T* x, const float* centers) {
  return rows.interleave == 1 && packs_of_four(rows.dim, x, centers);
}

// An assignment's distances.
template <class T>
struct Distances {
  AssignOf<T> op;
  bool packs = measured_in_packs(op.rows, op.x, op.centers);

  __device__ float terms(int row, int center, int thread, int threads) const {
    return distance_terms(Strided<T>::row(op.rows, op.x, row), {op.centers + center * op.rows.dim},
                          op.rows.dim, packs, thread, threads);
  }
};

// In float64, by a whole warp, whose lanes all get the result.
template <class T>
__device__ double precise_distance(Strided<T> row, const float* center, int dim) {
  double sum = 0;
#pragma unroll 1
  for (int d = lane_id(); d < dim; d += warp_size) {
    const double difference = double{row.values[d * row.step]} - center[d];
    sum += difference * difference;
  }
  return warp_total(sum);
}

// The nearest of the centres that a warp offers its row, in any order.
template <class T>
class WarpNearest {
 public:
  __device__ WarpNearest(const AssignOf<T>& op, int row)
      : row_(Strided<T>::row(op.rows, op.x, row)), centers_(op.centers), dim_(op.rows.dim) {}

  __device__ int label() const { return label_; }
  __device__ double distance() const { return distance_; }
  __device__ void offer(int center) {
    const double distance = precise_distance(row_, centers_ + Index{center} * dim_, dim_);
    if (distance < distance_ || (distance == distance_ && center < label_))
      label_ = center, distance_ = distance;
  }

 private:
  Strided<T> row_;
  const float* centers_;
  int dim_, label_ = 0;
  double distance_ = INFINITY;
};

// In assign_small.cu.
template <class T>
Candidates<AssignOf<T>> small_assign_candidates();

}  // namespace parsimony::cuda
