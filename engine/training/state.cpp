#include "engine/training/state.h"

namespace parsimony {

TrainingState TrainingState::of(const Model& model, int metric_count) {
  Device& device = model.device();
  return {.velocity = Buffer<float>::zeros(device, model.values().size()),
          .step = Buffer<Index>::zeros(device, 1),
          .diverged_at = Buffer<Index>::zeros(device, 1),
          .totals = Buffer<double>::zeros(device, metric_count),
          .metrics = Buffer<float>::zeros(device, metric_count)};
}

void TrainingState::log(const Tape& tape, int metric, const Tensor& value) const {
  if (metric < 0 || metric >= metrics.size() || value.size() != 1)
    throw Error("log: {} cannot be metric {} of {}", to_string(value.shape()), metric,
                metrics.size());
  tape.run(Scale{.count = 1, .x = value.data(), .y = metrics.data() + metric});
}

void TrainingState::check_divergence() const {
  if (const Index at = diverged_at.download()[0]; at > 0)
    throw Diverged(
        "training diverged at step {}: the loss is no longer finite; try a lower learning rate",
        at);
}

std::vector<double> TrainingState::take_means() {
  check_divergence();
  std::vector<double> means = totals.download();
  for (double& mean : means) mean /= std::max<Index>(steps_in_totals, 1);
  totals.upload(std::vector<double>(means.size()));
  steps_in_totals = 0;
  return means;
}

}  // namespace parsimony
