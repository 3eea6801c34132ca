// What the ways to assign share: distances measured directly, and each other as fallbacks.
#if defined(PARSIMONY_CPU_NEAREST_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_NEAREST_H
#undef PARSIMONY_CPU_NEAREST_H
#else
#define PARSIMONY_CPU_NEAREST_H
#endif

#include "kernels/cpu/simd.h"
#include "kernels/kmeans/codes.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE double precise_distance(const T* row, Index step, const float* center, int dim) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index d = 0; d < dim; ++d) {
    const double difference = double{row[d * step]} - center[d];
    sum += difference * difference;
  }
  return sum;
}

// The nearest of the centres that a row is offered, in any order. Distances are measured in
// float32, and again in float64 where two are within its rounding of each other.
template <class T>
class Nearest {
 public:
  Nearest() = default;
  Nearest(const AssignOf<T>& op, int row)
      : row_(op.x + op.rows.start(row)),
        centers_(op.centers),
        dim_(op.rows.dim),
        step_(op.rows.interleave),
        widening_(1 + 0x1p-22F * static_cast<float>(ceil_div(dim_, lanes) + 16)) {}

  int label() const { return std::max(label_, 0); }
  // Above the true distance to the nearest so far.
  float limit() const { return above(distance_); }

  HWY_INLINE void offer(int k) {
    const float distance = measure(k);
    if (distance > limit()) return;
    if (label_ < 0 || above(distance) < distance_ || wins_near_tie(k))
      label_ = k, distance_ = distance;
  }

 private:
  float above(float distance) const { return distance * widening_ + 0x1p-100F; }
  const float* center(Index k) const { return centers_ + k * dim_; }
  HWY_INLINE float measure(int k) const {
    if (step_ > 1) return static_cast<float>(precise_distance(row_, step_, center(k), dim_));
    return sum_of_squares(dim_, [row = row_, to = center(k)](Index d, auto access) {
      return access.load(row + d) - access.load(to + d);
    });
  }
  HWY_NOINLINE bool wins_near_tie(int k) const {
    const auto rank = [&](int of) {
      return std::pair{precise_distance(row_, step_, center(of), dim_), of};
    };
    return rank(k) < rank(label_);
  }

  const T* row_ = nullptr;
  const float* centers_ = nullptr;
  int dim_ = 0, step_ = 1, label_ = -1;
  float widening_ = 1, distance_ = INFINITY;
};

// The plain product, in assign.cpp, for any range of the rows on any thread.
template <class T>
class PlainAssign {
 public:
  PlainAssign(Context& context, const AssignOf<T>& op);
  void label(Range rows, int thread) const;

 private:
  AssignOf<T> op_;
  Scratch<float> norms_;
  ThreadScratch packed_, dots_;
};

// In encode.cpp, on one thread. `room` has encode_room(op) floats.
inline constexpr int encoded_at_once = 24;
inline Index encode_room(const Encode& op) {
  return Index{encoded_at_once} * (projection_run + op.width);
}
void encode_rows(const Encode& op, Range rows, float* room);

// In assign_by_codes.cpp: codes of all the columns, made as they are needed.
bool bytes_are_faster(const Context& context, const Assign& op);
void assign_by_bytes(Context& context, const Assign& op);

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
