// A whole training step on one device against the same step on another, tensor by tensor.
//
// Left to themselves the two would differ by far more than their rounding: a ReLU near zero, a
// pool's winner or a row's cluster falls the other way, and takes its whole gradient with it. So
// wherever the step makes such a choice, the oracle's values are compared with the device's and
// then replaced by them. What is left of the backward pass is linear, and a small tolerance holds.
#pragma once

#include "engine/training/trainer.h"

namespace parsimony {

struct StepGradients {
  struct OfTensor {
    std::string name;
    std::vector<float> actual, expected;
  };
  std::vector<OfTensor> tensors;
  double tolerance;

  // Each tensor's error in length, over its own length.
  std::vector<double> errors() const;
  // Empty, or the first tensor that is further off than the tolerance.
  std::string difference() const;
};

// first_step(a device) takes a step there, and returns the model. It throws if a value of the
// forward pass is wrong.
StepGradients compare_steps(Device& device, Device& oracle,
                            const std::function<std::shared_ptr<const Model>(Device&)>& first_step);

}  // namespace parsimony
