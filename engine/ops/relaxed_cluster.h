// The clustering regulariser with soft assignments, a gradient through k-means, or both.
#pragma once

#include "engine/tape.h"

namespace parsimony::ops {

struct RelaxedCluster {
  Rows rows;
  int k;
  Smoothing smoothing;
  float temperature;  // 0: hard assignments
  int unroll;         // 0: one k-means step, held fixed
  float scale;        // the objective gains scale / 2 * sum p |x - centre|^2
  float *centers, *penalty;
  int* counts;
  Index* hits;
};

// Moves the centres, writes the penalty, and adds to y's gradient.
void run_relaxed_cluster(Tape& tape, const Tensor& y, const RelaxedCluster& loss);

}  // namespace parsimony::ops
