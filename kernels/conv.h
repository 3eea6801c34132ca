// Convolution with a square kernel, stride, zero padding and groups.
//
//   y[n, i, j, f] = bias[f] + sum_{r, s, c} x[n, i stride - pad + r, j stride - pad + s, g + c] *
//   weight[f, r, s, c]
//
// where g is the first input channel of f's group. All three passes overwrite their outputs.
// The bias and its gradient may be null.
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
  int output_pixels() const { return batch * out_height() * out_width(); }
  Index input_size() const { return Index{batch} * height * width * channels; }
  Index output_size() const { return Index{batch} * out_height() * out_width() * filters; }
  Index weight_size() const { return Index{filters} * patch(); }
};

struct ConvForward {
  ConvShape shape;
  const float *x, *weight, *bias;
  float* y;

  Access access() const {
    return Access()
        .reads(x, shape.input_size())
        .reads(weight, shape.weight_size())
        .reads(bias, shape.filters)
        .writes(y, shape.output_size());
  }
};
PARSIMONY_KERNELS(ConvForward)
PARSIMONY_CPU_CANDIDATES(ConvForward)
PARSIMONY_CUDA_CANDIDATES(ConvForward)

struct ConvInputGradient {
  ConvShape shape;
  const float *dy, *weight;
  float* dx;

  Access access() const {
    return Access()
        .reads(dy, shape.output_size())
        .reads(weight, shape.weight_size())
        .writes(dx, shape.input_size());
  }
};
PARSIMONY_KERNELS(ConvInputGradient)
PARSIMONY_CPU_CANDIDATES(ConvInputGradient)
PARSIMONY_CUDA_CANDIDATES(ConvInputGradient)

struct ConvWeightGradient {
  ConvShape shape;
  const float *x, *dy;
  float *dweight, *dbias;

  Access access() const {
    return Access()
        .reads(x, shape.input_size())
        .reads(dy, shape.output_size())
        .writes(dweight, shape.weight_size())
        .writes(dbias, shape.filters);
  }
};
PARSIMONY_KERNELS(ConvWeightGradient)
PARSIMONY_CPU_CANDIDATES(ConvWeightGradient)
PARSIMONY_CUDA_CANDIDATES(ConvWeightGradient)

}  // namespace parsimony
