#include "engine/ops/losses.h"

#include "engine/ops/arithmetic.h"

namespace parsimony::ops {

// For a kernel(value, dx) that takes no weight, and overwrites the gradient.
static LossKernel with_weight(const std::function<void(float* value, float* dx)>& kernel) {
  return [kernel](Tape& tape, const Tensor& x, float weight, float* value) {
    tape.contribute_or_discard(x, [&](float* dx) {
      kernel(value, dx);
      if (weight != 1) tape.run(Scale{.count = x.size(), .scale = weight, .x = dx, .y = dx});
    });
  };
}

Tensor cross_entropy(Tape& tape, const Tensor& logits, const int* labels) {
  const Buffer<float> unused(tape.device(), 1);
  Tensor loss = cross_entropy(tape, logits, labels, 1.0F / logits.shape().n, unused.data());
  loss.data();
  return loss;
}

Tensor cross_entropy(Tape& tape, const Tensor& scores, const int* labels, float scale,
                     float* accuracy) {
  const Tensor logits = cast(tape, scores, Element::fp32);
  const int rows = logits.shape().n, classes = static_cast<int>(logits.shape().image_size());
  const auto kernel = [=, &device = tape.device()](float* value, float* dlogits) {
    device.run(
        SoftmaxCrossEntropy{rows, classes, logits.data(), labels, scale, value, accuracy, dlogits});
  };
  return loss_of(tape, logits, with_weight(kernel));
}

Tensor squared_error(Tape& tape, const Tensor& output, const Tensor& wanted, float scale) {
  const Tensor y = cast(tape, output, Element::fp32), target = cast(tape, wanted, Element::fp32);
  if (y.size() != target.size())
    throw Error("squared error: an output of {} for a target of {}", to_string(y.shape()),
                to_string(target.shape()));
  const auto kernel = [=, &device = tape.device()](float* value, float* dy) {
    device.run(SquaredError{y.size(), y.data(), target.data(), scale, value, dy});
  };
  return loss_of(tape, y, with_weight(kernel));
}

Tensor decov(Tape& tape, const Tensor& h) {
  return loss_of(tape, cast(tape, h, Element::fp32),
                 [](Tape& tape, const Tensor& h, float weight, float* value) {
                   const auto [dh, write] = h.gradient_target();
                   tape.run(DeCov{h.shape().n, static_cast<int>(h.shape().image_size()), h.data(),
                                  weight, value, dh, write});
                 });
}

}  // namespace parsimony::ops
