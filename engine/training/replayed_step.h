// A step that runs once as written, is recorded the second time, and from then on is replayed: as a
// CUDA graph, or as a list of CPU kernels. So its host code runs only twice, and whatever changes
// must come from device memory, as the step count does.
#pragma once

#include "engine/training/state.h"

namespace parsimony {

class ReplayedStep {
 public:
  ReplayedStep(const Model& model, TrainingState& state, std::function<void()> work,
               Communicator& world = Communicator::solo())
      : device_(model.device()),
        state_(state),
        world_(world),
        work_(std::move(work)),
        can_replay_(world.size() == 1 && !model.network().has_host_code()) {}

  // Queues the step and counts it. With `needs_host`, it runs as written once more.
  void operator()(bool needs_host = false) {
    if (needs_host || !can_replay_ || !warm_) {
      run();
      warm_ = true;
    } else {
      if (!replay_) replay_ = device_.capture([this] { run(); });
      replay_();
    }
    ++state_.steps_done;
    ++state_.steps_in_totals;
  }

 private:
  void run() const {
    work_();
    const Buffer<float>& metrics = state_.metrics;
    world_.sum(device_, metrics.data(), metrics.size());
    device_.run(FinishStep{static_cast<int>(metrics.size()), metrics.data(), state_.totals.data(),
                           state_.step.data(), state_.diverged_at.data()});
  }

  Device& device_;
  TrainingState& state_;
  Communicator& world_;
  Backend::Work work_, replay_;
  bool can_replay_, warm_ = false;
};

}  // namespace parsimony
