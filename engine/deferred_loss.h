// Losses whose kernel gives the value and the gradient in one sweep. The gradient is then best
// written straight into the input's, at the loss's weight, so the kernel waits for the backward
// pass. Reading the value sooner is right too, and costs a second sweep.
#pragma once

#include "engine/tape.h"

namespace parsimony {

// Writes the loss to *value, and adds weight times its gradient to x's.
using LossKernel = std::function<void(Tape&, const Tensor& x, float weight, float* value)>;

// What the kernel points to must last until it has run. On an inference tape that is at once.
Tensor loss_of(Tape& tape, const Tensor& x, LossKernel kernel);

struct DeferredLoss {
  // The loss's step on the tape.
  struct Step {
    Tape& tape;
    Tensor loss;

    // Whether the kernel has yet to run, at a weight that the host knows.
    bool is_direct() const { return loss.deferred()->kernel && !loss.gradient(); }
    void operator()() const;
  };

  // Runs the kernel at weight 1, unless it has run.
  float* value();

  Device& device;
  Tensor x;
  LossKernel kernel;  // until it has run
  float* value_at;
  std::optional<float> weight = std::nullopt;
  Tensor at_weight_1 = {};  // x's values, with the gradient from an early run
};

}  // namespace parsimony
