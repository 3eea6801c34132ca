// A transformer's operations. An image's tokens are its positions, in order.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

// Of each token's channels.
Tensor layer_norm(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  float epsilon);

// The exact one, with the error function, or the approximation by tanh.
Tensor gelu(Tape& tape, const Tensor& x, bool by_tanh = false);

// The channels are `heads` equal parts, of at most 64 each.
Tensor attention(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, int heads);

// x + scale * branch, with a scale for each channel.
Tensor scaled_sum(Tape& tape, const Tensor& x, const Tensor& branch, const Tensor& scale);

// Each image's tokens from `first` on, as many as `shape` has positions.
Tensor take_tokens(Tape& tape, const Tensor& x, int first, Shape shape);
// The tokens of `front`, which all the images may share, and then x's: n x 1 x tokens x c.
Tensor prepend_tokens(Tape& tape, const Tensor& front, const Tensor& x);

// A float32 table of one token and then a square grid, with that grid resized bicubically.
Tensor resize_positions(Tape& tape, const Tensor& table, int height, int width);

}  // namespace parsimony::ops
