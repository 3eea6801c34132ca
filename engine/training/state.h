// What changes from step to step, besides the parameters. It lives on the device, so that a
// recorded step can be replayed.
#pragma once

#include "engine/network/model.h"

namespace parsimony {

struct TrainingState {
  Buffer<float> velocity;  // SGD's, or AdamW's mean gradient
  Buffer<Index> step, diverged_at;
  Buffer<double> totals;  // of the metrics, since take_means()
  Index steps_done = 0, steps_in_totals = 0;
  Buffer<float> mean_square = {};  // AdamW's
  Buffer<float> metrics = {};      // this step's; one that is not finite stops training
  // The centres of a restored checkpoint that no regulariser took, for one that is made later.
  TensorFile unclaimed = {};

  static TrainingState of(const Model& model, int metric_count = 1);

  void log(const Tape& tape, int metric, const Tensor& value) const;
  // Both wait for the device, and throw, naming the step, if training has diverged.
  void check_divergence() const;
  std::vector<double> take_means();
};

}  // namespace parsimony
