// Convolution with a square kernel, stride, zero padding and groups.
//
//   y[n, i, j, f] = bias[f] + sum_{r, s, c} x[n, i stride - pad + r, j stride - pad + s, g + c] *
//   weight[f, r, s, c]
//
// where g is the first input channel of f's group. The bias and its gradient may be null. Weights
// are float32, and are rounded to the activations' type as they are read. Sums are float32.
#pragma once

#include "kernels/candidates.h"

namespace parsimony {

struct ConvShape {
  int batch, height, width, channels;
  int filters, kernel;
  int stride = 1, pad = 0, groups = 1;

  PARSIMONY_HD int out_height() const { return (height + 2 * pad - kernel) / stride + 1; }
  PARSIMONY_HD int out_width() const { return (width + 2 * pad - kernel) / stride + 1; }
  PARSIMONY_HD int group_channels() const { return channels / groups; }
  PARSIMONY_HD int group_filters() const { return filters / groups; }
  // The inputs that one output sees.
  PARSIMONY_HD int patch() const { return kernel * kernel * group_channels(); }
  // Then each pass is a plain matrix product.
  bool is_pointwise() const { return kernel == 1 && stride == 1 && pad == 0 && groups == 1; }
  int output_pixels() const { return batch * out_height() * out_width(); }
  Index input_size() const { return Index{batch} * height * width * channels; }
  Index output_size() const { return Index{batch} * out_height() * out_width() * filters; }
  Index weight_size() const { return Index{filters} * patch(); }
};

// A window sliding along one axis of an image: at position i it starts at first + i * stride.
struct Sliding {
  int size, positions, taps, stride, first;

  static Sliding down(const ConvShape& s) {
    return {s.height, s.out_height(), s.kernel, s.stride, -s.pad};
  }
  static Sliding across(const ConvShape& s) {
    return {s.width, s.out_width(), s.kernel, s.stride, -s.pad};
  }
};

// Along one axis, the inputs phase, phase + stride, ... are reached only by every stride-th tap.
// For them the input gradient is a correlation of dy with those taps, last first. Taking the phases
// one by one multiplies no zeros.
struct Phase {
  int last_tap;
  Sliding over_dy;

  Phase(const Sliding& forward, int phase) {
    const int reach = phase - forward.first, first_tap = reach % forward.stride,
              taps = std::max(ceil_div(forward.taps - first_tap, forward.stride), 0);
    last_tap = first_tap + (taps - 1) * forward.stride;
    over_dy = {forward.positions, ceil_div(forward.size - phase, forward.stride), taps, 1,
               reach / forward.stride - (taps - 1)};
  }
};

template <class T>
struct ConvForwardOf {
  ConvShape shape;
  const T* x;
  const float *weight, *bias;
  T* y;

  Access access() const {
    return Access()
        .reads(x, shape.input_size())
        .reads(weight, shape.weight_size())
        .reads(bias, shape.filters)
        .writes(y, shape.output_size());
  }
};
PARSIMONY_TYPED_KERNELS(ConvForward)
PARSIMONY_CPU_CANDIDATES(ConvForward)
PARSIMONY_CUDA_CANDIDATES(ConvForward)

template <class T>
struct ConvInputGradientOf {
  ConvShape shape;
  const T* dy;
  const float* weight;
  T* dx;
  Write write = Write::overwrite;

  Access access() const {
    return Access()
        .reads(dy, shape.output_size())
        .reads(weight, shape.weight_size())
        .writes(dx, shape.input_size());
  }
};
PARSIMONY_TYPED_KERNELS(ConvInputGradient)
PARSIMONY_CPU_CANDIDATES(ConvInputGradient)
PARSIMONY_CUDA_CANDIDATES(ConvInputGradient)

template <class T>
struct ConvWeightGradientOf {
  ConvShape shape;
  const T *x, *dy;
  float *dweight, *dbias;

  Access access() const {
    return Access()
        .reads(x, shape.input_size())
        .reads(dy, shape.output_size())
        .writes(dweight, shape.weight_size())
        .writes(dbias, shape.filters);
  }
};
PARSIMONY_TYPED_KERNELS(ConvWeightGradient)
PARSIMONY_CPU_CANDIDATES(ConvWeightGradient)
PARSIMONY_CUDA_CANDIDATES(ConvWeightGradient)

}  // namespace parsimony
