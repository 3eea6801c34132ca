// Losses. Nothing is computed from a loss but its gradient, so one operation gives both.
#pragma once

#include "kernels/common.h"

namespace parsimony {

// *loss = scale * sum_i -log softmax(logits[i])[labels[i]], and *accuracy = scale * the number of
// rows whose first maximum is their label. Rows labelled -1 count for nothing. Overwrites dlogits.
struct SoftmaxCrossEntropy {
  int rows, classes;
  const float* logits;
  const int* labels;
  float scale;
  float *loss, *accuracy, *dlogits;

  Access access() const {
    const Index size = Index{rows} * classes;
    return Access()
        .reads(logits, size)
        .reads(labels, rows)
        .writes(loss)
        .writes(accuracy)
        .writes(dlogits, size);
  }
};
PARSIMONY_KERNELS(SoftmaxCrossEntropy)
PARSIMONY_TRIAL(SoftmaxCrossEntropy)

// *loss = scale / 2 * sum (y - target)^2. Overwrites dy.
struct SquaredError {
  Index count;
  const float *y, *target;
  float scale;
  float *loss, *dy;

  Access access() const {
    return Access().reads(y, count).reads(target, count).writes(loss).writes(dy, count);
  }
};
PARSIMONY_KERNELS(SquaredError)
PARSIMONY_TRIAL(SquaredError)

// DeCov (Cogswell et al. 2016): *loss is half the sum of the squared off-diagonal entries of the
// covariance of h's rows. dh receives the gradient of weight * loss.
struct DeCov {
  int rows, columns;
  const float* h;
  float weight;
  float *loss, *dh;
  Write write = Write::overwrite;

  auto path() const { return std::tuple{rows}; }
  Access access() const {
    const Index size = Index{rows} * columns;
    return Access().reads(h, size).writes(loss).writes(dh, size);
  }
};
PARSIMONY_KERNELS(DeCov)
PARSIMONY_TRIAL(DeCov)

}  // namespace parsimony
