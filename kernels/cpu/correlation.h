// A convolution's forward pass and its input gradient are one computation: the input gradient
// slides the flipped kernel over dy, spread out by the stride, with channels and filters swapped.
#pragma once

#include "kernels/conv.h"

namespace parsimony::cpu {

struct ImageSizes {
  int height, width, channels;
  Index size() const { return Index{height} * width * channels; }
};

template <class T>
struct CorrelationOf {
  using Images = ImageSizes;

  int batch, groups, kernel;
  Images in, out;
  int stride, spread, pad;
  bool flipped;
  const T* input;
  const float *weight, *bias;
  T* output;
  Write write = Write::overwrite;

  int inputs() const { return in.channels / groups; }
  int outputs() const { return out.channels / groups; }

  // The weight from a group's input channel i to its output channel o, at a cell of the kernel.
  float weight_at(Index group, int cell, int i, int o) const {
    return *weight_address(group, cell, i, o);
  }
  const float* weight_address(Index group, int cell, int i, int o) const {
    const int cells = kernel * kernel;
    return flipped ? &weight[((group * inputs() + i) * cells + cells - 1 - cell) * outputs() + o]
                   : &weight[((group * outputs() + o) * cells + cell) * inputs() + i];
  }

  static CorrelationOf of(const ConvForwardOf<T>& op) {
    const ConvShape& s = op.shape;
    return {.batch = s.batch,
            .groups = s.groups,
            .kernel = s.kernel,
            .in = {s.height, s.width, s.channels},
            .out = {s.out_height(), s.out_width(), s.filters},
            .stride = s.stride,
            .spread = 1,
            .pad = s.pad,
            .flipped = false,
            .input = op.x,
            .weight = op.weight,
            .bias = op.bias,
            .output = op.y};
  }

  static CorrelationOf of(const ConvInputGradientOf<T>& op) {
    const ConvShape& s = op.shape;
    return {.batch = s.batch,
            .groups = s.groups,
            .kernel = s.kernel,
            .in = {s.out_height(), s.out_width(), s.filters},
            .out = {s.height, s.width, s.channels},
            .stride = 1,
            .spread = s.stride,
            .pad = s.kernel - 1 - s.pad,
            .flipped = true,
            .input = op.dy,
            .weight = op.weight,
            .bias = nullptr,
            .output = op.dx,
            .write = op.write};
  }

  // The geometry and input of the forward pass that a weight gradient belongs to.
  static CorrelationOf of(const ConvWeightGradientOf<T>& op) {
    return of(ConvForwardOf<T>{op.shape, op.x, nullptr, nullptr, nullptr});
  }
};
using Correlation = CorrelationOf<float>;

}  // namespace parsimony::cpu
