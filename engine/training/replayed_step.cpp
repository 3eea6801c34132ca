#include "engine/training/replayed_step.h"

namespace parsimony {

ReplayedStep::ReplayedStep(const Model& model, TrainingState& state, std::function<void()> work,
                           Communicator& world)
    : device_(model.device()),
      parameters_(model.parameters()),
      state_(state),
      world_(world),
      work_(std::move(work)),
      can_replay_(world.size() == 1) {}

void ReplayedStep::operator()(bool needs_host) {
  const HostState last = std::exchange(before_, host_state());
  if (before_ != last) replay_ = {};
  if (needs_host || !can_replay_ || before_ != last || !try_replay()) run();
  ++state_.steps_done;
  ++state_.steps_in_totals;
}

bool ReplayedStep::try_replay() {
  const bool is_new = !replay_;
  try {
    if (is_new) replay_ = device_.capture([this] { run(); });
    if (is_new) after_ = host_state();
    replay_();
    mark_gradients_as_in(after_);
    return true;
  } catch (const CopyInCapture&) {
    can_replay_ = false;
  } catch (const StaleCapture&) {
    can_replay_ = !is_new;  // or else the step itself keeps one of its tensors
  }
  replay_ = {};
  mark_gradients_as_in(before_);
  return false;
}

ReplayedStep::HostState ReplayedStep::host_state() const {
  HostState now{.frozen = {}, .has_gradient = {}, .plan = device_.backend().chooser().revision()};
  for (const Tensor& parameter : parameters_) {
    now.frozen.push_back(parameter.frozen());
    now.has_gradient.push_back(parameter.gradient() != nullptr);
  }
  return now;
}

void ReplayedStep::mark_gradients_as_in(const HostState& state) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    state.has_gradient[i] ? void(parameters_[i].gradient_target())
                          : parameters_[i].clear_gradient();
}

void ReplayedStep::run() const {
  work_();
  const Buffer<float>& metrics = state_.metrics;
  world_.sum(device_, metrics.data(), metrics.size());
  device_.run(FinishStep{static_cast<int>(metrics.size()), metrics.data(), state_.totals.data(),
                         state_.step.data(), state_.diverged_at.data()});
}

}  // namespace parsimony
