// Losses as terms, and regularisers that attach them.
#include "engine/ops/losses.h"

#include "engine/ops/cluster.h"
#include "engine/ops/relaxed_cluster.h"
#include "engine/training/checkpoint.h"

namespace parsimony {
namespace ops {

void softmax_cross_entropy(Tape& tape, const Tensor& logits, const int* labels, float scale,
                           float* loss, float* accuracy) {
  if (tape.training()) logits.require_gradient();
  tape.add(cross_entropy(tape, logits, labels, scale, accuracy), 1, loss);
}

void squared_error(Tape& tape, const Tensor& y, const Tensor& target, float scale, float* loss) {
  if (tape.training()) y.require_gradient();
  tape.add(squared_error(tape, y, target, scale), 1, loss);
}

void decov(Tape& tape, const Tensor& h, float weight, float* loss) {
  tape.add(decov(tape, h), weight, loss);
}

// Its three stages need not agree as a ClusterKernel's do, so they run as they are given.
void run_cluster_loss(Tape& tape, const Tensor& y, ClusterLoss loss) {
  const Tensor::GradientTarget dy = y.gradient_target();
  loss.pull.dx = dy.data;
  loss.pull.write = dy.write;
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
  tape.run(loss.assign);
  tape.run(penalty);
}

void relaxed_cluster(Tape& tape, const Tensor& y, const RelaxedCluster& loss) {
  tape.record([=, &tape] { run_relaxed_cluster(tape, y, loss); });
}

Tensor pool(Tape& tape, const Tensor& x, PoolGeometry geometry,
            const std::optional<ClusterLoss>& clustering) {
  if (clustering && tape.training()) {
    const ClusterKernel<float> kernel{clustering->assign, clustering->update, 1};
    tape.add(loss_of(tape, x, kernel), clustering->pull.scale, clustering->pull.penalty);
  }
  return pool(tape, x, geometry);
}

Tensor term_as_tensor(Tape& tape, const Tensor& x,
                      const std::function<void(Tape&, const Tensor&, float*)>& add_term) {
  Tensor loss = loss_of(tape, x, [&](Tape& inner, const Tensor& input, float, float* value) {
    add_term(inner, input, value);
    inner.backward();
  });
  loss.data();
  return loss;
}

}  // namespace ops

void Clusters::regularize(Tape& tape, const Tensor& y, float* value, std::optional<ClusterLoss>*) {
  tape.add(penalty(tape, y), lambda_, value);
}

Tensor Clusters::loss(Tape& tape, const Tensor& y) {
  Tensor loss = ops::term_as_tensor(
      tape, y, [&](Tape& inner, const Tensor& x, float* value) { regularize(inner, x, value); });
  tape.run(Scale{1, lambda_, loss.data(), loss.data()});  // the gradient already has the lambda
  return loss;
}

// A regulariser that attaches its own terms lists none, so nothing is done with this result.
Tensor Regularizer::loss_on(Tape& tape, int layer, const Tensor& y) {
  if (!terms_.empty()) throw Error("the regulariser '{}' must override loss_on", name_);
  attach(tape, layer, y, nullptr);
  return {};
}

void Regularizer::attach(Tape&, int, const Tensor&, std::optional<ClusterLoss>*) {
  throw Error("the regulariser '{}' must override loss_on", name_);
}

static Regularizers list_of_one(const ClusterRegularizer* clustering) {
  return clustering ? Regularizers{const_cast<ClusterRegularizer*>(clustering)} : Regularizers{};
}

TensorFile make_checkpoint(const Model& model, const TrainingState& state,
                           const ClusterRegularizer* clustering) {
  return make_checkpoint(model, state, list_of_one(clustering));
}

void restore_checkpoint(Model& model, TrainingState& state, const ClusterRegularizer* clustering,
                        const TensorFile& file) {
  restore_checkpoint(model, state, list_of_one(clustering), file);
}

void refuse_pending_loss() {
  throw Error(
      "a loss cannot be left in Tensor::pending_cluster_loss; give it to ops::cluster or "
      "ops::pool");
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
NoPendingLoss<ClusterLoss>& Tensor::pending_cluster_loss() const {
  thread_local NoPendingLoss<ClusterLoss> none;
  if (std::exchange(static_cast<std::optional<ClusterLoss>&>(none), std::nullopt))
    refuse_pending_loss();
  return none;
}

}  // namespace parsimony
