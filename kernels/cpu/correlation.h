// A convolution's forward pass and its input gradient are one computation: the input gradient
// slides the flipped kernel over dy, spread out by the stride, with channels and filters swapped.
#pragma once

#include "kernels/conv.h"

namespace parsimony::cpu {

struct Correlation {
  struct Images {
    int height, width, channels;
    Index size() const { return Index{height} * width * channels; }
  };

  int batch, groups, kernel;
  Images in, out;
  int stride, spread, pad;
  bool flipped;
  const float *input, *weight, *bias;
  float* output;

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

  static Correlation of(const ConvForward& op) {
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

  static Correlation of(const ConvInputGradient& op) {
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
            .output = op.dx};
  }

  // The geometry and input of the forward pass that a weight gradient belongs to.
  static Correlation of(const ConvWeightGradient& op) {
    return of(ConvForward{op.shape, op.x, nullptr, nullptr, nullptr});
  }
};

// In conv.cpp.
void correlate_directly(Context& context, const Correlation& op);
void sum_patches_directly(Context& context, const ConvWeightGradient& op);
void spread_by_taps(Context& context, const ConvInputGradient& op);
// In winograd.cpp, for tiles of side x side outputs. The bias's gradient is left out.
void correlate_by_winograd(Context& context, const Correlation& op, int side);
void sum_patches_by_winograd(Context& context, const ConvWeightGradient& op, int side);

}  // namespace parsimony::cpu
