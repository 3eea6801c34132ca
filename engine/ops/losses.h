// Losses. Each is a tensor of one value, which can be given to Tape::add, read, or combined.
#pragma once

#include "engine/deferred_loss.h"

namespace parsimony::ops {

// The mean over the rows, computed at once. One labelled -1 counts as zero.
Tensor cross_entropy(Tape& tape, const Tensor& logits, const int* labels);
// The sum over the labelled rows, times `scale`. *accuracy counts the right ones in the same way.
Tensor cross_entropy(Tape& tape, const Tensor& scores, const int* labels, float scale,
                     float* accuracy);

// scale / 2 * sum (output - wanted)^2.
Tensor squared_error(Tape& tape, const Tensor& output, const Tensor& wanted, float scale);

// Half the sum of the squared covariances between h's units.
Tensor decov(Tape& tape, const Tensor& h);

}  // namespace parsimony::ops
