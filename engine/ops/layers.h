// Differentiable operations. Arguments are checked here, once, above the back ends.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

struct ConvGeometry {
  int stride = 1, pad = 0, groups = 1;
};

// weight is filters x kernel x kernel x (channels / groups). The bias may be an empty Tensor.
ConvShape conv_shape(const Shape& x, const Shape& weight, ConvGeometry geometry);
Tensor conv(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
            ConvGeometry geometry = {});

// weight is units x (one image of x).
Tensor dense(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias);

struct PoolGeometry {
  Pooling kind;
  int window, stride;
  bool relu = false;  // pool relu(x)
  int pad = 0;
  bool ceil_mode = true;  // keep a last window that reaches past the input
};

PoolShape pool_shape(const Shape& x, PoolGeometry geometry);
Tensor pool(Tape& tape, const Tensor& x, PoolGeometry geometry);

Tensor activate(Tape& tape, const Tensor& x, Activation function);

// With AlexNet's constants.
Tensor lrn(Tape& tape, const Tensor& x);
// lrn(relu(x)) in one pass.
Tensor relu_lrn(Tape& tape, const Tensor& x);

// What decides a dropout mask.
struct DropoutKey {
  Random random = {};
  const Index* step = nullptr;
  int first_image = 0;  // this process's place in the global batch
};

// The identity at inference.
Tensor dropout(Tape& tape, const Tensor& x, float probability, const DropoutKey& noise);

}  // namespace parsimony::ops
