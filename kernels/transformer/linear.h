// A transformer's linear layer with the steps on either side of it, for passes without a gradient:
//
//   y = residual + scale * gelu(layer_norm(x) weight^T + bias)
//
// Every step but the product may be left out. A row's result does not depend on the other rows.
#pragma once

#include <cmath>

#include "kernels/candidates.h"

namespace parsimony {

struct FusedLinear {
  int rows, inputs, outputs;
  const float* x;
  const float *norm_weight = nullptr, *norm_bias = nullptr;  // both or neither
  float epsilon = 0;
  const float *weight, *bias;  // outputs x inputs, and outputs
  bool gelu = false, by_tanh = false;
  const float *scale = nullptr, *residual = nullptr;  // outputs, and rows x outputs
  float* y;

  auto path() const { return std::tuple{gelu, by_tanh}; }
  Access access() const {
    return Access()
        .reads(x, Index{rows} * inputs)
        .reads(norm_weight, inputs)
        .reads(norm_bias, inputs)
        .reads(weight, Index{outputs} * inputs)
        .reads(bias, outputs)
        .reads(scale, outputs)
        .reads(residual, Index{rows} * outputs)
        .writes(y, Index{rows} * outputs);
  }
};
PARSIMONY_KERNELS(FusedLinear)
PARSIMONY_TRIAL(FusedLinear)
PARSIMONY_CANDIDATES(FusedLinear, cuda, PARSIMONY_CUDA_LIST)

// A row of activations as bytes: b stands for low + step * b, so the row's range fills the byte.
struct RowLevels {
  float low, step, per_unit;

  PARSIMONY_HD static RowLevels between(float low, float high) {
    const float per_unit = 255 / fmaxf(high - low, 0x1p-60F);
    return {low, 1 / per_unit, per_unit};
  }
};

// One output's weights are multiplied by this, and rounded to signed bytes. `largest` is the
// greatest magnitude of a weight, or of the sum of weights 2 i and 2 i + 1. AVX2 adds the products
// of such a pair in 16 bits, and with this scale they reach 255 * 128 at most, so none saturates.
PARSIMONY_HD inline float weight_levels_per_unit(float largest) {
  return 127 / fmaxf(largest, 0x1p-60F);
}

// The same layer with both factors rounded to bytes as they are loaded, and summed exactly.
struct ByteLinear {
  static constexpr int most_inputs = 65536;  // so that a sum fits 32 bits
  FusedLinear layer;

  auto path() const { return layer.path(); }
  Access access() const { return layer.access(); }
};
PARSIMONY_KERNELS(ByteLinear)
PARSIMONY_TRIAL(ByteLinear)
PARSIMONY_CANDIDATES(ByteLinear, cpu, ;)
PARSIMONY_CANDIDATES(ByteLinear, cuda, PARSIMONY_CUDA_LIST)

}  // namespace parsimony
