// The clustering gradient, scale * (x - its centre), for elements taken in memory order.
#pragma once

#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

template <class T>
class Penalty {
 public:
  explicit Penalty(const ClusterPenaltyOf<T>& op)
      : op_(op), by_dim_(op.rows.dim), by_interleave_(op.rows.interleave) {}

  // Whether a pack of neighbouring elements is always one row's, or one column of as many rows.
  static bool suits_packs(const ClusterPenaltyOf<T>& op) {
    return packs_of<full_width<T>>(op.rows.interleave > 1 ? op.rows.interleave : op.rows.dim, op.x,
                                   op.centers, op.dx) &&
           (op.rows.interleave == 1 || packs_of_four(4, op.labels));
  }

  // Adds the gradient of the elements x at `offset`, and returns their squared distances.
  template <int Width>
  __device__ float add(int offset, const Pack<Width>& x, Pack<Width>& gradient) const {
    const Pack<Width> center = centers_at<Width>(offset);
    float squares = 0;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const float difference = x[i] - center[i];
      squares += difference * difference;
      gradient[i] += op_.scale * difference;
    }
    return squares;
  }

  // Turns the sum of all the squares into the penalty.
  __device__ void operator()(double squares) const {
    *op_.penalty = static_cast<float>(squares / (2.0 * op_.rows.size()));
  }

 private:
  template <int Width>
  __device__ Pack<Width> centers_at(int offset) const {
    const auto [position, channel] = by_interleave_.divide(offset);
    const auto [group, column] = by_dim_.divide(position);
    const int* labels = op_.labels + (group * op_.rows.interleave + channel);
    if (op_.rows.interleave == 1)
      return load_floats<Width>(op_.centers + (*labels * op_.rows.dim + column));
    constexpr int step = std::min(Width, 4);
    Pack<Width> centers;
#pragma unroll
    for (int first = 0; first < Width; first += step) {
      const auto owners = load<Pack<step, int>>(labels + first);
#pragma unroll
      for (int i = 0; i < step; ++i)
        centers[first + i] = op_.centers[owners[i] * op_.rows.dim + column];
    }
    return centers;
  }

  ClusterPenaltyOf<T> op_;
  Divisor by_dim_, by_interleave_;
};

}  // namespace parsimony::cuda
