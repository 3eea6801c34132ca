#include "engine/deferred_loss.h"

namespace parsimony {

static Tensor with_own_gradient(const Tensor& x) {
  Tensor view = x.detached(x.shape());
  view.require_gradient();
  return view;
}

Tensor loss_of(Tape& tape, const Tensor& x, LossKernel kernel) {
  Tensor loss(tape.device(), {});
  if (!tape.training()) {
    kernel(tape, with_own_gradient(x), 1, loss.data());
    return loss;
  }
  loss.deferred() = std::make_shared<DeferredLoss>(DeferredLoss{
      .device = tape.device(), .x = x, .kernel = std::move(kernel), .value_at = loss.data()});
  if (x.needs_gradient()) loss.require_gradient();
  tape.record(DeferredLoss::Step{tape, loss});
  return loss;
}

float* DeferredLoss::value() {
  if (kernel) {
    Tape tape(device);
    std::exchange(kernel, {})(tape, at_weight_1 = with_own_gradient(x), 1, value_at);
  }
  return value_at;
}

template <class T>
static void pass_on_early_gradient(Tape& tape, const DeferredLoss& term, const float* dloss) {
  const Buffer<T> factor(tape.device(), 1);
  tape.run(ScaleOf<float, T>{.count = 1, .x = dloss, .y = factor.data()});
  const auto [dx, write] = term.x.gradient_target<T>();
  tape.run(CombineOf<T>{Operator::multiply, term.x.size(), 1, term.at_weight_1.gradient<T>(),
                        factor.data(), dx, write});
}

void DeferredLoss::Step::operator()() const {
  DeferredLoss& term = *loss.deferred();
  if (is_direct()) {
    std::exchange(term.kernel, {})(tape, term.x, term.weight.value_or(0), term.value_at);
  } else if (term.value(); term.at_weight_1) {
    if (term.weight) tape.add(loss, *term.weight);
    if (loss.gradient())
      PARSIMONY_FOR_TYPE_OF(term.x, pass_on_early_gradient)(tape, term, loss.gradient());
  }
  term.x = term.at_weight_1 = {};
}

void Tape::add(const Tensor& loss, float weight, float* logged_at) {
  if (loss.size() != 1) throw Error("a loss is one value, not {}", to_string(loss.shape()));
  if (DeferredLoss* const term = loss.deferred().get(); term && term->kernel && !term->weight) {
    term->weight = weight;
    if (logged_at) term->value_at = logged_at;
    return;
  }
  if (logged_at) run(Scale{.count = 1, .x = loss.data(), .y = logged_at});
  contribute(loss, [&](float* dloss) { run(Fill{.count = 1, .value = weight, .y = dloss}); });
}

}  // namespace parsimony
