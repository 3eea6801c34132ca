#include "engine/ops/losses.h"

namespace parsimony::ops {
namespace {

// kernel(dx) gives the term's value, and overwrites dx.
void record_term(Tape& tape, const Tensor& x, const std::function<void(float* dx)>& kernel) {
  if (!tape.training()) return kernel(Buffer<float>(tape.device(), x.size()).data());
  x.require_gradient();
  tape.record([=, &tape] { tape.contribute_or_discard(x, kernel); });
}

}  // namespace

Tensor term_as_tensor(Tape& tape, const Tensor& x,
                      const std::function<void(Tape&, const Tensor&, float*)>& add_term) {
  Tensor value(tape.device(), {});
  const Tensor input = x.detached(x.shape());
  input.require_gradient();
  Tape inner(tape.device(), tape.training() ? Tape::Mode::training : Tape::Mode::inference);
  add_term(inner, input, value.data());
  inner.backward();
  tape.record({x}, value, [=, &tape](const float* dvalue) {
    const auto [dx, write] = x.gradient_target();
    tape.run(Combine{Operator::multiply, x.size(), 1, input.gradient(), dvalue, dx, write});
  });
  return value;
}

Tensor cross_entropy(Tape& tape, const Tensor& logits, const int* labels) {
  const Buffer<float> accuracy(tape.device(), 1);
  return term_as_tensor(tape, logits, [&](Tape& inner, const Tensor& x, float* value) {
    softmax_cross_entropy(inner, x, labels, 1.0F / x.shape().n, value, accuracy.data());
  });
}

void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy) {
  record_term(tape, logits, [=, &tape](float* dlogits) {
    tape.run(SoftmaxCrossEntropy{logits.shape().n, static_cast<int>(logits.shape().image_size()),
                                 logits.data(), labels, scale, loss, accuracy, dlogits});
  });
}

void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss) {
  if (y.size() != target.size())
    throw Error("squared error: an output of {} for a target of {}", to_string(y.shape()),
                to_string(target.shape()));
  record_term(tape, y, [=, &tape](float* dy) {
    tape.run(SquaredError{y.size(), y.data(), target.data(), scale, loss, dy});
  });
}

void decov(Tape& tape, const Tensor& h, float weight, float* loss) {
  const auto run = [=, &tape](const Tensor& owner) {
    const auto [dh, write] = owner.gradient_target();
    tape.run(DeCov{h.shape().n, static_cast<int>(h.shape().image_size()), h.data(), weight, loss,
                   dh, write});
  };
  tape.training() ? tape.record([=] { run(h); }) : run(h.detached(h.shape()));
}

void run_cluster_loss(Tape& tape, const Tensor& y, ClusterLoss loss) {
  const Tensor::GradientTarget dy = y.gradient_target();
  loss.pull.dx = dy.data;
  loss.pull.write = dy.write;
  // Apart, the first two need nothing from the backward pass, and so can start earlier.
  tape.run(loss.assign);
  tape.run(loss.update);
  tape.run(loss.pull);
}

void cluster(Tape& tape, const Tensor& y, const ClusterLoss& loss) {
  if (tape.training()) return tape.record([=, &tape] { run_cluster_loss(tape, y, loss); });
  const Buffer<float> unused(tape.device(), y.size());
  ClusterPenalty penalty = loss.pull;
  penalty.dx = unused.data();
  penalty.write = Write::overwrite;
  tape.run(loss.assign);  // the centres stay where they are
  tape.run(penalty);
}

}  // namespace parsimony::ops
