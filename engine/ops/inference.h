// A transformer's operations in fewer passes, for float32 tensors that need no gradient.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

// residual + scale * gelu(layer_norm(x) weight^T + bias). An empty tensor leaves its step out.
struct LinearSteps {
  Tensor norm_weight = {}, norm_bias = {};
  float epsilon = 0;
  Tensor weight, bias;
  bool gelu = false, by_tanh = false;
  Tensor scale = {}, residual = {};
  bool in_bytes = false;  // round both factors of the product to eight bits
};
Tensor fused_linear(Tape& tape, const Tensor& x, const LinearSteps& steps);

// As attention, for the one token of each image that q has.
Tensor attend_once(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, int heads);

}  // namespace parsimony::ops
