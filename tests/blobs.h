// Points whose clusters are known.
#pragma once

#include "engine/clustering/points.h"
#include "tests/support.h"

namespace parsimony {

// Point i is in blob i % k, which lies along its own axis.
inline Points blobs(int count, int k, float spread, int dim = 12) {
  Points points = Points::zeros(count, dim);
  for (int i = 0; i < count * dim; ++i)
    points.values[i] =
        spread * static_cast<float>(Random{7}.normal(i)) + (i % dim == i / dim % k ? 1.0F : 0.0F);
  return points;
}

inline Labels blob_labels(int count, int k) {
  Labels labels(count);
  for (int i = 0; i < count; ++i) labels[i] = i % k;
  return labels;
}

}  // namespace parsimony
