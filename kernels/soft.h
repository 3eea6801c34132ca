// The stages of soft and unrolled k-means. With Matmul and ColumnSum they make up
// ops::relaxed_cluster; docs/method.md derives them. Rows are contiguous here, and p is rows x k.
#pragma once

#include "kernels/cluster.h"

namespace parsimony {

// 1 / (T s), or 0 to mean hard assignments when T s is too small to divide by.
PARSIMONY_HD inline float sharpness_of(float temperature, double spread) {
  return temperature * spread > 1e-30 ? static_cast<float>(1 / (temperature * spread)) : 0;
}

// p[i, k] = softmax_k(-d_ik * sharpness), where d_ik = |x_i - centers_k|^2 and the spread s is the
// mean of min_k d_ik. *cost = sum p d, counts[k] is the number of rows nearest to centre k, and
// weights[k] = sum_i p[i, k].
struct SoftAssign {
  int rows, dim, k;
  const float *x, *centers;
  float temperature;
  float *p, *sharpness, *cost;
  int* counts;
  float* weights;

  Access access() const {
    return Access()
        .reads(x, Index{rows} * dim)
        .reads(centers, Index{k} * dim)
        .writes(p, Index{rows} * k)
        .writes(sharpness)
        .writes(cost)
        .writes(counts, k)
        .writes(weights, k);
  }
};
PARSIMONY_KERNELS(SoftAssign)
PARSIMONY_TRIAL(SoftAssign)

// Replaces dp by 2 * sharpness * p * (dp - sum_k p dp), which is -2 times the gradient of d.
struct SoftAssignBackward {
  int rows, k;
  const float *p, *sharpness;
  float* dp;

  Access access() const {
    return Access().reads(p, Index{rows} * k).reads(sharpness).writes(dp, Index{rows} * k);
  }
};
PARSIMONY_KERNELS(SoftAssignBackward)

// What p says of each cluster: weights[k] = sum_i p_ik and sums[k, :] = sum_i p_ik x_i.
struct SoftClusters {
  static constexpr float negligible = 1e-6F;

  int k, dim;
  const float *weights, *sums;
  Smoothing smoothing;

  PARSIMONY_HD bool empty(Index cluster) const { return weights[cluster] < negligible; }
  PARSIMONY_HD float per_weight(Index cluster) const {
    return empty(cluster) ? 0 : 1 / weights[cluster];
  }
  // The share of the old centre in the new one.
  PARSIMONY_HD float kept(Index cluster) const {
    return smoothing.moves(empty(cluster) ? 0 : 1) ? 1 - smoothing.alpha : 1;
  }
  Index size() const { return Index{k} * dim; }
  Access access() const { return Access().reads(weights, k).reads(sums, size()); }
};

// Smooths `before` into `after`, which may be the same memory, and gives the penalty at the new
// centres: *penalty = scale * sum p |x - after|^2. That follows from SoftAssign's cost, because
// each centre's distance from its weighted mean shrinks by 1 - alpha. Adds counts to hits, if
// given.
struct SoftUpdate {
  SoftClusters clusters;
  const float *before, *cost;
  float scale;
  float *after, *penalty;
  const int* counts;
  Index* hits;

  PARSIMONY_HD float penalty_from(double weighted_gaps) const {
    const double alpha = clusters.smoothing.alpha;
    const double sum = *cost - alpha * (2 - alpha) * weighted_gaps;
    return sum < 0 ? 0 : static_cast<float>(scale * sum);
  }

  auto path() const { return std::tuple{clusters.smoothing.empty}; }
  Access access() const {
    return clusters.access()
        .reads(before, clusters.size())
        .reads(cost)
        .reads(counts, clusters.k)
        .writes(after, clusters.size())
        .writes(penalty)
        .writes(hits, clusters.k);
  }
};
PARSIMONY_KERNELS(SoftUpdate)
PARSIMONY_TRIAL(SoftUpdate)

// One update backwards, for the objective scale / 2 * sum p |x - centres|^2 at the last centres.
//
// `gradient` enters as that of `after` (the last update sets it itself) and leaves as that of
// `before`. The rest flows on through pull[k x dim] and offset[k]: dx += p pull, dp = x pull^T +
// offset.
struct SoftUpdateBackward {
  SoftClusters clusters;
  const float* after;
  bool last;
  float scale;
  float *gradient, *pull, *offset;

  auto path() const { return std::tuple{clusters.smoothing.empty, last}; }
  Access access() const {
    return clusters.access()
        .reads(after, clusters.size())
        .writes(gradient, clusters.size())
        .writes(pull, clusters.size())
        .writes(offset, clusters.k);
  }
};
PARSIMONY_KERNELS(SoftUpdateBackward)
PARSIMONY_TRIAL(SoftUpdateBackward)

}  // namespace parsimony
