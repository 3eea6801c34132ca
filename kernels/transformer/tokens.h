// What a transformer does to each token alone. Tokens are the rows of a matrix.
#pragma once

#include <cmath>

#include "kernels/common.h"

namespace parsimony {

// y = weight * (x - mean) / sqrt(variance + epsilon) + bias, with each row's own mean and variance.
template <class T>
struct LayerNormOf {
  int rows, width;
  float epsilon;
  const T* x;
  const float *weight, *bias;
  T* y;
  float *means, *inverse_deviations;

  Access access() const {
    const Index size = Index{rows} * width;
    return Access()
        .reads(x, size)
        .reads(weight, width)
        .reads(bias, width)
        .writes(y, size)
        .writes(means, rows)
        .writes(inverse_deviations, rows);
  }
};
PARSIMONY_TYPED_KERNELS(LayerNorm)

// With z the standardised x and g = weight * dy: dx = (g - mean(g) - z mean(g z)) / deviation.
// dx may be null. dweight and dbias are overwritten.
template <class T>
struct LayerNormBackwardOf {
  int rows, width;
  const T *x, *dy;
  const float *weight, *means, *inverse_deviations;
  T* dx;
  Write write;
  float *dweight, *dbias;

  Access access() const {
    const Index size = Index{rows} * width;
    return Access()
        .reads(x, size)
        .reads(dy, size)
        .reads(weight, width)
        .reads(means, rows)
        .reads(inverse_deviations, rows)
        .writes(dx, size)
        .writes(dweight, width)
        .writes(dbias, width);
  }
};
PARSIMONY_TYPED_KERNELS(LayerNormBackward)

// Some networks were trained with (1 + tanh(z / 2)) / 2 in place of the normal distribution
// function. That is the sigmoid of z = x (linear + cubic x^2).
struct TanhGelu {
  static constexpr float linear = 1.5957691216F, cubic = 0.0713548163F;

  template <class Real>
  PARSIMONY_HD static Real below(Real x) {
    return 1 / (1 + std::exp(-x * (linear + cubic * x * x)));
  }
  template <class Real>
  PARSIMONY_HD static Real density(Real x) {
    const Real p = below(x);
    return p * (1 - p) * (linear + 3 * cubic * x * x);
  }
};

// y = x P(x), where P is the normal distribution function. Given dy, y is x's gradient instead.
template <class T>
struct GeluOf {
  Index count;
  const T *x, *dy;
  T* y;
  bool by_tanh = false;

  auto path() const { return std::tuple{by_tanh}; }
  Access access() const { return Access().reads(x, count).reads(dy, count).writes(y, count); }
};
PARSIMONY_TYPED_KERNELS(Gelu)

// y = x + scale * branch, with a scale for each column.
template <class T>
struct ScaledSumOf {
  int rows, width;
  const T *x, *branch;
  const float* scale;
  T* y;

  Access access() const {
    const Index size = Index{rows} * width;
    return Access().reads(x, size).reads(branch, size).reads(scale, width).writes(y, size);
  }
};
PARSIMONY_TYPED_KERNELS(ScaledSum)

// Overwrites dbranch = scale * dy, and dscale = the columns' sums of branch * dy.
template <class T>
struct ScaledSumBackwardOf {
  int rows, width;
  const T *branch, *dy;
  const float* scale;
  T* dbranch;
  float* dscale;

  Access access() const {
    const Index size = Index{rows} * width;
    return Access()
        .reads(branch, size)
        .reads(dy, size)
        .reads(scale, width)
        .writes(dbranch, size)
        .writes(dscale, width);
  }
};
PARSIMONY_TYPED_KERNELS(ScaledSumBackward)

// Copies `runs` of values that lie a pitch apart: some tokens of each image. A null x gives zeros.
template <class T>
struct CopyRunsOf {
  int runs, length;
  const T* x;
  int x_pitch;
  T* y;
  int y_pitch;
  Write write = Write::overwrite;

  auto path() const { return std::tuple{runs, length}; }
  Access access() const {
    return Access()
        .reads(x, Index{runs - 1} * x_pitch + length)
        .writes(y, Index{runs - 1} * y_pitch + length);
  }
};
PARSIMONY_TYPED_KERNELS(CopyRuns)

// The matrix that resizes a table of positions, as PyTorch's bicubic interpolation does. A table is
// one token that stays as it is, and then a grid.
struct ResizingMatrix {
  int from_side, height, width;
  float* matrix;  // new tokens x old tokens

  PARSIMONY_HD int old_tokens() const { return 1 + from_side * from_side; }
  PARSIMONY_HD int size() const { return (1 + height * width) * old_tokens(); }

  // Keys's kernel with a = -0.75. Taps past the edge fall on it.
  PARSIMONY_HD float share(int to, int size, int from) const {
    const float place =
        (static_cast<float>(to) + 0.5F) * static_cast<float>(from_side) / static_cast<float>(size) -
        0.5F;
    const int first = static_cast<int>(floorf(place)) - 1;
    float sum = 0;
    for (int tap = first; tap < first + 4; ++tap) {
      const float d = fabsf(place - static_cast<float>(tap));
      if ((tap < 0 ? 0 : tap < from_side ? tap : from_side - 1) == from)
        sum += d <= 1 ? (1.25F * d - 2.25F) * d * d + 1 : -0.75F * (((d - 5) * d + 8) * d - 4);
    }
    return sum;
  }
  PARSIMONY_HD float at(int i) const {
    const int to = i / old_tokens() - 1, from = i % old_tokens() - 1;
    if (to < 0 || from < 0) return to == from ? 1 : 0;
    const float down = share(to / width, height, from / from_side);
    return down == 0 ? 0 : down * share(to % width, width, from % from_side);
  }

  auto path() const { return std::tuple{from_side, height}; }
  Access access() const { return Access().writes(matrix, size()); }
};
PARSIMONY_KERNELS(ResizingMatrix)

}  // namespace parsimony
