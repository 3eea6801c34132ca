// Local response normalisation across channels, as in Caffe and PyTorch:
//
//   y[c] = x[c] * (k + alpha / size * sum_{|c' - c| <= size / 2} x[c']^2)^-beta
#pragma once

#include "kernels/candidates.h"

namespace parsimony {

struct LrnShape {
  int pixels, channels;
  int size = 5;  // odd
  float alpha = 1e-4F, beta = 0.75F, k = 1;
  bool relu = false;  // normalise relu(x) without storing it

  Index elements() const { return Index{pixels} * channels; }
};

template <class T>
struct LrnForwardOf {
  LrnShape shape;
  const T* x;
  T* y;

  Access access() const { return Access().reads(x, shape.elements()).writes(y, shape.elements()); }
};
PARSIMONY_TYPED_KERNELS(LrnForward)
PARSIMONY_TYPED_TRIAL(LrnForward)
PARSIMONY_CUDA_CANDIDATES(LrnForward)

// Overwrites dx.
template <class T>
struct LrnBackwardOf {
  LrnShape shape;
  const T *x, *dy;
  T* dx;

  Access access() const {
    const Index size = shape.elements();
    return Access().reads(x, size).reads(dy, size).writes(dx, size);
  }
};
PARSIMONY_TYPED_KERNELS(LrnBackward)
PARSIMONY_TYPED_TRIAL(LrnBackward)
PARSIMONY_CUDA_CANDIDATES(LrnBackward)

}  // namespace parsimony
