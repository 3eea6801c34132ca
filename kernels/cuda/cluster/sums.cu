// The sums of k-means. One thread owns a column of a cluster, so no sum needs an atomic.
#include "kernels/cuda/cluster/distance.cuh"
#include "kernels/kmeans/sums.h"

namespace parsimony::cuda {

// The least is kept as its distance from INT32_MAX, so that zeros stand for no values.
struct Magnitudes {
  int largest, least_from_top;

  __device__ void operator+=(const Magnitudes& other) {
    largest = max(largest, other.largest);
    least_from_top = max(least_from_top, other.least_from_top);
  }
};
__device__ inline Magnitudes exchange(Magnitudes of, int lanes_apart) {
  return {exchange(of.largest, lanes_apart), exchange(of.least_from_top, lanes_apart)};
}

void run(Context& context, const MagnitudeRange& op) {
  sum_over<Magnitudes>(
      context, op.count,
      [=] __device__(Index i) {
        const int magnitude = static_cast<int>(__float_as_uint(op.x[i]) & INT32_MAX);
        return Magnitudes{magnitude, magnitude > 0 ? INT32_MAX - magnitude : 0};
      },
      [=] __device__(Magnitudes all) {
        op.bits[0] = all.largest;
        op.bits[1] = INT32_MAX - all.least_from_top;
      });
}

void run(Context& context, const MoveRows& op) {
  for_each(context, Index{op.k} * op.dim,
           [=] __device__(Index i) { op.move_column(i / op.dim, i % op.dim); });
}

void run(Context& context, const MeansOfSums& op) {
  for_each(context, Index{op.k} * op.dim,
           [=] __device__(Index i) { op.mean_of_column(i / op.dim, i % op.dim); });
}

void run(Context& context, const CenterDistances& op) {
  for_each(context, Index{op.count} * warp_size, [=] __device__(Index i) {
    const Index row = i / warp_size;
    const double distance = precise_distance(Strided<>{op.x + row * op.dim},
                                             op.centers + Index{op.labels[row]} * op.dim, op.dim);
    if (lane_id() == 0) op.distances[row] = distance;
  });
}

}  // namespace parsimony::cuda
