// Local response normalisation across channels, as in Caffe and PyTorch:
//
//   y[c] = x[c] * (k + alpha / size * sum_{|c' - c| <= size / 2} x[c']^2)^-beta
#pragma once

#include "kernels/common.h"

namespace parsimony {

struct LrnShape {
  int pixels, channels;
  int size = 5;  // odd
  float alpha = 1e-4F, beta = 0.75F, k = 1;
};

struct LrnForward {
  LrnShape shape;
  const float* x;
  float* y;
};
PARSIMONY_KERNELS(LrnForward)

// Overwrites dx.
struct LrnBackward {
  LrnShape shape;
  const float *x, *dy;
  float* dx;
};
PARSIMONY_KERNELS(LrnBackward)

}  // namespace parsimony
