// Turns a model's gradients into a step of its parameters.
#pragma once

#include "engine/training/state.h"

namespace parsimony {

enum class Update { momentum, nesterov, adamw };

struct OptimizerOptions {
  Update update = Update::momentum;
  Schedule schedule = {};
  float momentum = 0.9F;  // AdamW's first beta
  float weight_decay = 0;
  float beta2 = 0.999F, epsilon = 1e-8F;
};

class Optimizer {
 public:
  Optimizer(const Model& model, TrainingState& state, const OptimizerOptions& options,
            Communicator& world = Communicator::solo());

  // Sums the gradients over the processes, moves what is not frozen, and clears the gradients.
  void step() const;

 private:
  void update(Index begin, Index end) const;

  const Model& model_;
  const TrainingState& state_;
  OptimizerOptions options_;
  Communicator& world_;
};

}  // namespace parsimony
