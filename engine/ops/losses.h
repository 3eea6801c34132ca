// Losses, in two forms. A tensor can be scaled, added and read at once. A term saves the kernels
// that this takes: it runs in Tape::backward, where it starts its input's gradient and leaves its
// value at a device address. At inference a term only leaves its value.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

// The mean over the rows. One labelled -1 counts as zero.
Tensor cross_entropy(Tape& tape, const Tensor& logits, const int* labels);

// Makes a tensor of any term: add_term(a tape, x, where the value goes).
Tensor term_as_tensor(Tape& tape, const Tensor& x,
                      const std::function<void(Tape&, const Tensor&, float* value)>& add_term);

// Sums over the labelled rows, times `scale`.
void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy);

// scale / 2 * sum (y - target)^2.
void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss);

// The objective gains weight * *loss.
void decov(Tape& tape, const Tensor& h, float weight, float* loss);

// The clustering regulariser on y. The tape supplies where `loss` puts its gradient.
void cluster(Tape& tape, const Tensor& y, const ClusterLoss& loss);
// The same now, from within a backward pass.
void run_cluster_loss(Tape& tape, const Tensor& y, ClusterLoss loss);

}  // namespace parsimony::ops
