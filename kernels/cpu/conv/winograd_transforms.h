// The transforms of Winograd's F(side, taps), on vectors. It uses side + taps - 1 points: infinity,
// and the first of 0, 1, -1, 2, -2, 1/2, -1/2. With E_n the evaluation of an n-term polynomial at
// the points, B the matching transform of the inputs, and s a constant per point:
//
//   y       = E_side^T [(s E_taps weight) . (B x)]
//   dweight = E_taps^T s sum_tiles [(E_side dy) . (B x)]
//
// Only winograd.cpp includes this, once for each instruction set.
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

inline constexpr float paired_points[] = {1, 2, 0.5F};

constexpr float power(float base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

template <int Points>
HWY_INLINE Vec plane_scale(int plane) {
  static constexpr float of_four[] = {1, 0.5F, 0.5F, 1},
                         of_six[] = {0.25F, -1.0F / 6, -1.0F / 6, 1.0F / 24, 1.0F / 24, 1},
                         of_eight[] = {1,         -2.0F / 9,  -2.0F / 9,  1.0F / 90,
                                       1.0F / 90, 32.0F / 45, 32.0F / 45, 1};
  const float* const scales = Points == 4 ? of_four : Points == 6 ? of_six : of_eight;
  return splat(scales[plane / Points] * scales[plane % Points]);
}

template <int Points>
struct TransformInput {  // B
  static constexpr int from = Points, to = Points;
  static HWY_INLINE void apply(const Vec* x, Vec* out) {
    const auto plus = [](Vec sum, float factor, Vec v) {
      return hn::MulAdd(splat(factor), v, sum);
    };
    const auto pair = [&](int at, Vec even, Vec odd) {
      out[at] = even + odd;
      out[at + 1] = even - odd;
    };
    if constexpr (Points == 4) {
      out[0] = x[0] - x[2];
      pair(1, x[2], x[1]);
      out[3] = x[3] - x[1];
    } else if constexpr (Points == 6) {
      out[0] = plus(plus(x[4], 4, x[0]), -5, x[2]);
      pair(1, plus(x[4], -4, x[2]), plus(x[3], -4, x[1]));
      pair(3, x[4] - x[2], splat(2) * (x[3] - x[1]));
      out[5] = plus(plus(x[5], 4, x[1]), -5, x[3]);
    } else {
      out[0] = plus(x[0] - x[6], 5.25F, x[4] - x[2]);
      pair(1, plus(x[2] + x[6], -4.25F, x[4]), plus(x[1] + x[5], -4.25F, x[3]));
      const Vec middle = splat(-2.5F) * x[3];
      pair(3, plus(plus(x[6], 0.25F, x[2]), -1.25F, x[4]), plus(plus(middle, 0.5F, x[1]), 2, x[5]));
      pair(5, plus(plus(x[6], 4, x[2]), -5, x[4]), plus(plus(middle, 2, x[1]), 0.5F, x[5]));
      out[7] = plus(x[7] - x[1], 5.25F, x[3] - x[5]);
    }
  }
};

template <int Terms, int Points>
struct Evaluate {  // E
  static constexpr int from = Terms, to = Points;
  static HWY_INLINE void apply(const Vec* terms, Vec* out) {
    out[0] = terms[0];
#pragma GCC unroll 3
    for (int p = 0; p < Points / 2 - 1; ++p) {
      Vec even_odd[2] = {terms[0], splat(paired_points[p]) * terms[1]};
#pragma GCC unroll 4
      for (int i = 2; i < Terms; ++i)
        even_odd[i % 2] = hn::MulAdd(splat(power(paired_points[p], i)), terms[i], even_odd[i % 2]);
      out[1 + 2 * p] = even_odd[0] + even_odd[1];
      out[2 + 2 * p] = even_odd[0] - even_odd[1];
    }
    out[Points - 1] = terms[Terms - 1];
  }
};

template <int Terms, int Points>
struct Collect {  // E^T
  static constexpr int from = Points, to = Terms;
  static HWY_INLINE void apply(const Vec* m, Vec* out) {
#pragma GCC unroll 6
    for (int i = 0; i < Terms; ++i) {
      const auto pair = [&](int at) { return i % 2 == 0 ? m[at] + m[at + 1] : m[at] - m[at + 1]; };
      out[i] = pair(1);
      if constexpr (Points == 8) out[i] = hn::MulAdd(splat(power(0.5F, i)), pair(5), out[i]);
      if constexpr (Points >= 6) out[i] = hn::MulAdd(splat(power(2, i)), pair(3), out[i]);
    }
    out[0] += m[0];
    out[Terms - 1] += m[Points - 1];
  }
};

// Applies T down the columns and then along the rows of a square of vectors.
template <class T, class Read, class Put>
HWY_INLINE void transform_square(const Read& read, const Put& put) {
  Vec half[T::to][T::from];
  Vec in[T::from];
  Vec out[T::to];
  for (int j = 0; j < T::from; ++j) {
#pragma GCC unroll 8
    for (int i = 0; i < T::from; ++i) in[i] = read(i * T::from + j);
    T::apply(in, out);
#pragma GCC unroll 8
    for (int i = 0; i < T::to; ++i) half[i][j] = out[i];
  }
  for (int i = 0; i < T::to; ++i) {
    T::apply(half[i], out);
#pragma GCC unroll 8
    for (int j = 0; j < T::to; ++j) put(i * T::to + j, out[j]);
  }
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
