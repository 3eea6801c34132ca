// The terms of an objective. Each one runs in Tape::backward, where one kernel starts its input's
// gradient and leaves its value at a device address.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

// Sums over the labelled rows, times `scale`.
void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy);

// scale / 2 * sum (y - target)^2.
void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss);

// The objective gains weight * *loss.
void decov(Tape& tape, const Tensor& h, float weight, float* loss);

// The clustering regulariser on y. The tape supplies where `loss` puts its gradient.
void cluster(Tape& tape, const Tensor& y, const ClusterLoss& loss);

}  // namespace parsimony::ops
