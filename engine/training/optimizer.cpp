#include "engine/training/optimizer.h"

namespace parsimony {

Optimizer::Optimizer(const Model& model, TrainingState& state, const OptimizerOptions& options,
                     Communicator& world)
    : model_(model), state_(state), options_(options), world_(world) {
  if (options.update != Update::adamw || state.mean_square) return;
  if (state.steps_done > 0)
    throw Error("AdamW cannot go on from {} steps of another optimiser", state.steps_done);
  state.mean_square = Buffer<float>::zeros(model.device(), model.values().size());
}

// Neighbours in the model's buffer share a launch, so usually there is one.
void Optimizer::step() const {
  std::vector<Tensor> trained = model_.parameters();
  std::erase_if(trained, [](const Tensor& parameter) { return parameter.frozen(); });
  std::ranges::sort(trained, {}, &Tensor::data);
  Index begin = 0, end = 0;
  for (const Tensor& parameter : trained) {
    if (!parameter.gradient())
      model_.device().run(Fill{parameter.size(), 0, parameter.gradient_target().data});
    const Index at = model_.offset_of(parameter);
    if (at != end) update(std::exchange(begin, at), end);
    end = at + round_up(parameter.size(), Model::alignment);
  }
  update(begin, end);
  model_.clear_gradients();
}

void Optimizer::update(Index begin, Index end) const {
  const Index count = end - begin,
              decayed = std::clamp<Index>(model_.weight_count() - begin, 0, count);
  if (count == 0) return;
  Device& device = model_.device();
  const OptimizerOptions& o = options_;
  float *const gradient = model_.gradient().data() + begin,
               *const velocity = state_.velocity.data() + begin,
               *const weights = model_.values().data() + begin;
  world_.sum(device, gradient, count);
  if (o.update == Update::adamw) {
    return device.run(AdamWStep{count, decayed, o.schedule, o.momentum, o.beta2, o.epsilon,
                                o.weight_decay, state_.step.data(), gradient, velocity,
                                state_.mean_square.data() + begin, weights});
  }
  device.run(SgdStep{count, decayed, o.schedule, o.momentum, o.weight_decay, state_.step.data(),
                     gradient, velocity, weights, o.update == Update::nesterov});
}

}  // namespace parsimony
