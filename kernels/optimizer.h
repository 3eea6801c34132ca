// The end of a training step. The step count lives on the device, so a graph can replay these.
#pragma once

#include "kernels/common.h"

namespace parsimony {

struct Schedule {
  double rate = 0.01, decay = 1;
  Index decay_every = 0;  // 0: never

  // Repeated squaring instead of pow(), which differs between devices.
  PARSIMONY_HD double at(Index step) const {
    double result = rate;
    double factor = decay;
    for (Index n = decay_every > 0 ? step / decay_every : 0; n > 0; n /= 2, factor *= factor) {
      if (n % 2 == 1) result *= factor;
    }
    return result;
  }
};

// v = momentum * v + g + weight_decay * w; w -= rate * v, for all of a model's parameters at once.
// Only the first `decayed` of them have weight decay.
struct SgdStep {
  Index count, decayed;
  Schedule schedule;
  float momentum, weight_decay;
  const Index* step;
  const float* gradient;
  float *velocity, *weights;

  Access access() const {
    return Access()
        .reads(step)
        .reads(gradient, count)
        .writes(velocity, count)
        .writes(weights, count);
  }
};
PARSIMONY_KERNELS(SgdStep)

// Counts the step and adds its metrics to their totals. The first step with a metric that is not
// finite leaves its number, counted from 1, in *diverged_at.
struct FinishStep {
  int count;
  const float* metrics;
  double* totals;
  Index *step, *diverged_at;

  Access access() const {
    return Access().reads(metrics, count).writes(totals, count).writes(step).writes(diverged_at);
  }
};
PARSIMONY_KERNELS(FinishStep)

}  // namespace parsimony
