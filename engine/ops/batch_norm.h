// Batch normalisation, with PyTorch's conventions: epsilon 1e-5, and a momentum of 0.1.
#pragma once

#include "engine/distributed/communicator.h"
#include "engine/tape.h"

namespace parsimony::ops {

// One value per channel.
struct BatchNormParameters {
  Tensor weight, bias, running_mean, running_variance;
};

// What follows the normalisation in the same pass.
struct BatchNormEnding {
  Tensor residual = {};
  bool relu = false;
};

// In training it uses the statistics of all the processes' batch, and moves the running ones. At
// inference, or with a frozen weight, it uses the running ones.
Tensor batch_norm(Tape& tape, const Tensor& x, const BatchNormParameters& parameters,
                  const BatchNormEnding& ending = {}, Communicator& world = Communicator::solo());

}  // namespace parsimony::ops
