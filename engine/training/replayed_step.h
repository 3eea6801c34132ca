// A step that runs once as written, is recorded the second time, and from then on is replayed: as a
// CUDA graph, or as a list of CPU kernels. So its host code runs only twice, and whatever changes
// must come from device memory, as the step count does.
//
// It is recorded again when something that the recording assumed has changed: which parameters are
// frozen or have a gradient, the plan of kernels, or who holds its memory. A step that copies to or
// from the host cannot be recorded, and always runs as written.
#pragma once

#include "engine/training/state.h"

namespace parsimony {

class ReplayedStep {
 public:
  ReplayedStep(const Model& model, TrainingState& state, std::function<void()> work,
               Communicator& world = Communicator::solo());

  // Queues the step and counts it. With `needs_host`, it runs as written once more.
  void operator()(bool needs_host = false);

 private:
  struct HostState {
    std::vector<bool> frozen, has_gradient;
    Index plan;
    bool operator==(const HostState&) const = default;
  };

  HostState host_state() const;
  void mark_gradients_as_in(const HostState& state) const;
  bool try_replay();
  void run() const;

  Device& device_;
  std::vector<Tensor> parameters_;
  TrainingState& state_;
  Communicator& world_;
  Backend::Work work_, replay_;
  bool can_replay_;
  HostState before_ = {}, after_ = {};  // the step that ran last, and the one that was recorded
};

}  // namespace parsimony
