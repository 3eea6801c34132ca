// Differentiable arithmetic, for losses and layers of one's own. In all of ops, a result has the
// element type of the first input, and a loss or a sum of all the values is float32.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

// x itself, if it has that type.
Tensor cast(Tape& tape, const Tensor& x, Element element);

// b is like a, or like its last axes: one image, one pixel's channels, or one value.
Tensor add(Tape& tape, const Tensor& a, const Tensor& b);
Tensor subtract(Tape& tape, const Tensor& a, const Tensor& b);
Tensor multiply(Tape& tape, const Tensor& a, const Tensor& b);

Tensor scale(Tape& tape, const Tensor& x, float factor);

// Of all the values.
Tensor sum(Tape& tape, const Tensor& x);
Tensor mean(Tape& tape, const Tensor& x);
// Each image's mean of each channel.
Tensor global_average_pool(Tape& tape, const Tensor& x);

// The values keep their order, NHWC, and are not copied.
Tensor reshape(Tape& tape, const Tensor& x, Shape shape);

}  // namespace parsimony::ops
