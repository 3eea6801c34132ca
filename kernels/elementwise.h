// Operations that treat each element alone. An output may be one of the inputs.
#pragma once

#include "kernels/common.h"
#include "kernels/random.h"

namespace parsimony {

enum class Activation { relu, elu, sigmoid };

// NaN stays NaN.
template <class T>
struct ActivateOf {
  Activation function;
  Index count;
  const T* x;
  T* y;

  auto path() const { return std::tuple{function}; }
  Access access() const { return Access().reads(x, count).writes(y, count); }
};
PARSIMONY_TYPED_KERNELS(Activate)

// Overwrites dx. All three derivatives follow from the output y.
template <class T>
struct ActivateBackwardOf {
  Activation function;
  Index count;
  const T *y, *dy;
  T* dx;

  auto path() const { return std::tuple{function}; }
  Access access() const { return Access().reads(y, count).reads(dy, count).writes(dx, count); }
};
PARSIMONY_TYPED_KERNELS(ActivateBackward)

// y = x / (1 - probability) where kept, else 0. The mask depends on (random, *step, first + i)
// alone, so the backward pass is the same operation on dy and no mask is stored.
template <class T>
struct DropoutOf {
  Index count;
  float probability;
  Random random;
  const Index* step;
  Index first = 0;
  const T* x;
  T* y;

  PARSIMONY_HD float factor(Random at_step, Index i) const {
    return at_step.uniform(first + i) < probability ? 0.0F : 1 / (1 - probability);
  }

  Access access() const { return Access().reads(step).reads(x, count).writes(y, count); }
};
PARSIMONY_TYPED_KERNELS(Dropout)

// y = scale * x.
template <class T, class To = T>
struct ScaleOf {
  Index count;
  float scale = 1;
  const T* x;
  To* y;
  Write write = Write::overwrite;

  Access access() const { return Access().reads(x, count).writes(y, count); }
};
PARSIMONY_TYPED_KERNELS(Scale)

using Widen = ScaleOf<Bf16, float>;
PARSIMONY_KERNELS(Widen)
using Narrow = ScaleOf<float, Bf16>;
PARSIMONY_KERNELS(Narrow)

}  // namespace parsimony
