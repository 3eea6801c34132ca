// The end of a training step. The step count lives on the device, so a graph can replay these.
#pragma once

#include "kernels/common.h"

namespace parsimony {

// Repeated squaring instead of pow(), which differs between devices.
PARSIMONY_HD inline double times_power(double value, double base, Index exponent) {
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) value *= base;
  }
  return value;
}

struct Schedule {
  double rate = 0.01, decay = 1;
  Index decay_every = 0;   // 0: never
  Index warm_up = 0;       // steps over which the rate rises from zero
  Index cosine_steps = 0;  // over which half a cosine takes it down to zero; 0: none
  Index drop_at = 0;       // the step from which the rate is a tenth of all that; 0: never

  PARSIMONY_HD double at(Index step) const {
    double result = times_power(rate, decay, decay_every > 0 ? step / decay_every : 0);
    if (drop_at > 0 && step >= drop_at) result *= 0.1;
    if (step < warm_up) result *= static_cast<double>(step + 1) / static_cast<double>(warm_up);
    if (cosine_steps == 0) return result;
    if (step >= cosine_steps) return 0;
    // (1 + cos 2a) / 2 = cos^2 a, by its series, since cos() too differs between devices.
    const double a =
        1.5707963267948966 * static_cast<double>(step) / static_cast<double>(cosine_steps);
    double cosine = 1;
    for (int n = 20; n > 0; n -= 2) cosine = 1 - cosine * (a * a * (1.0 / (n * (n - 1))));
    return result * cosine * cosine;
  }
};

// v = momentum * v + g + weight_decay * w; w -= rate * v, for all of a model's parameters at once.
// Only the first `decayed` of them have weight decay. Nesterov's step is g + momentum * v, not v.
struct SgdStep {
  Index count, decayed;
  Schedule schedule;
  float momentum, weight_decay;
  const Index* step;
  const float* gradient;
  float *velocity, *weights;
  bool nesterov = false;

  auto path() const { return std::tuple{nesterov}; }
  Access access() const {
    return Access()
        .reads(step)
        .reads(gradient, count)
        .writes(velocity, count)
        .writes(weights, count);
  }
};
PARSIMONY_KERNELS(SgdStep)
PARSIMONY_TRIAL(SgdStep)

// AdamW as in PyTorch: w -= rate * (weight_decay * w + m / (sqrt(v) + epsilon)), where m and v are
// running means of g and g^2, corrected for their start at zero.
struct AdamWStep {
  Index count, decayed;
  Schedule schedule;
  float beta1, beta2, epsilon, weight_decay;
  const Index* step;
  const float* gradient;
  float *mean, *mean_square, *weights;

  struct Factors {
    float rate, of_mean, of_square;
  };
  PARSIMONY_HD Factors factors() const {
    return {static_cast<float>(schedule.at(*step)),
            static_cast<float>(1 / (1 - times_power(1, beta1, *step + 1))),
            static_cast<float>(1 / (1 - times_power(1, beta2, *step + 1)))};
  }

  Access access() const {
    return Access()
        .reads(step)
        .reads(gradient, count)
        .writes(mean, count)
        .writes(mean_square, count)
        .writes(weights, count);
  }
};
PARSIMONY_KERNELS(AdamWStep)
PARSIMONY_TRIAL(AdamWStep)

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
