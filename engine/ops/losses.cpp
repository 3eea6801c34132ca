#include "engine/ops/losses.h"

#include "engine/error.h"

namespace parsimony::ops {

void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy) {
  logits.require_gradient();
  tape.record([=, &tape] {
    tape.contribute(logits, [&](float* dlogits) {
      tape.run(SoftmaxCrossEntropy{logits.shape().n, static_cast<int>(logits.shape().image_size()),
                                   logits.data(), labels, scale, loss, accuracy, dlogits});
    });
  });
}

void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss) {
  if (y.size() != target.size())
    throw Error("squared error: an output of {} for a target of {}", to_string(y.shape()),
                to_string(target.shape()));
  y.require_gradient();
  tape.record([=, &tape] {
    tape.contribute(y, [&](float* dy) {
      tape.run(SquaredError{y.size(), y.data(), target.data(), scale, loss, dy});
    });
  });
}

void decov(Tape& tape, const Tensor& h, float weight, float* loss) {
  tape.record([=, &tape] {
    const auto [dh, write] = h.gradient_target();
    tape.run(DeCov{h.shape().n, static_cast<int>(h.shape().image_size()), h.data(), weight, loss,
                   dh, write});
  });
}

void cluster(Tape& tape, const Tensor& y, const ClusterLoss& loss) {
  y.pending_cluster_loss() = loss;
  tape.record([y, &tape] {
    auto pending = std::exchange(y.pending_cluster_loss(), std::nullopt);
    if (!pending) return;  // the pooling above y has done it
    const auto [dy, write] = y.gradient_target();
    pending->pull.dx = dy;
    pending->pull.write = write;
    tape.run(*pending);
  });
}

}  // namespace parsimony::ops
