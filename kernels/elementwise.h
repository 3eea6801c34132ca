// Operations that treat each element alone. An output may be one of the inputs.
#pragma once

#include "kernels/common.h"
#include "kernels/random.h"

namespace parsimony {

enum class Activation { relu, elu, sigmoid };

// NaN stays NaN.
struct Activate {
  Activation function;
  Index count;
  const float* x;
  float* y;

  Access access() const { return Access().reads(x, count).writes(y, count); }
};
PARSIMONY_KERNELS(Activate)

// Overwrites dx. All three derivatives follow from the output y.
struct ActivateBackward {
  Activation function;
  Index count;
  const float *y, *dy;
  float* dx;

  Access access() const { return Access().reads(y, count).reads(dy, count).writes(dx, count); }
};
PARSIMONY_KERNELS(ActivateBackward)

// y = x / (1 - probability) where kept, else 0. The mask depends on (random, *step, first + i)
// alone, so the backward pass is the same operation on dy and no mask is stored.
struct Dropout {
  Index count;
  float probability;
  Random random;
  const Index* step;
  Index first = 0;
  const float* x;
  float* y;

  PARSIMONY_HD float factor(Random at_step, Index i) const {
    return at_step.uniform(first + i) < probability ? 0.0F : 1 / (1 - probability);
  }

  Access access() const { return Access().reads(step).reads(x, count).writes(y, count); }
};
PARSIMONY_KERNELS(Dropout)

// y = scale * x.
struct Scale {
  Index count;
  float scale = 1;
  const float* x;
  float* y;
  Write write = Write::overwrite;

  Access access() const { return Access().reads(x, count).writes(y, count); }
};
PARSIMONY_KERNELS(Scale)

}  // namespace parsimony
