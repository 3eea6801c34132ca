// The clustering regulariser: assign, move the centres, then pull each row towards its centre.
// Centres are k x dim, row-major, and always float32. docs/method.md has the mathematics.
#pragma once

#include <cmath>

#include "kernels/candidates.h"

namespace parsimony {

// An NHWC tensor seen as `count` rows of `dim` values, without moving it. Sample and spatial rows
// are contiguous. Channel rows come in groups of `interleave` = C whose values alternate.
struct Rows {
  int count, dim;
  int interleave = 1;

  PARSIMONY_HD Index start(int row) const {
    return interleave == 1 ? Index{row} * dim : row / interleave * group_size() + row % interleave;
  }
  PARSIMONY_HD Index offset(int row, int column) const {
    return start(row) + Index{column} * interleave;
  }
  PARSIMONY_HD int groups() const { return count / interleave; }
  PARSIMONY_HD Index group_size() const { return Index{dim} * interleave; }
  PARSIMONY_HD Index size() const { return Index{count} * dim; }
};

// labels[i] = argmin_k |x_i - centers_k|^2, the lower index on ties. In range even for NaN rows.
template <class T>
struct AssignOf {
  Rows rows;
  int k;
  const T* x;
  const float* centers;
  int* labels;
  bool exact = false;  // float64 decides between distances that float32 cannot tell apart

  Access access() const {
    return Access()
        .reads(x, rows.size())
        .reads(centers, Index{k} * rows.dim)
        .writes(labels, rows.count);
  }
};
PARSIMONY_TYPED_KERNELS(Assign)
PARSIMONY_TYPED_TRIAL(Assign)
PARSIMONY_CUDA_CANDIDATES(Assign)

// Fast kernels rank centres by the score |mu|^2 - 2 x.mu, which cancels badly far from the origin,
// and measure |x - mu|^2 directly for every centre that scores within this margin of the best.
//
// A product is off by at most error * 2|x||mu|. A centre that can win is within sqrt(d) of x, where
// d = |x|^2 + best_score, so 2|x||mu| <= 3|x|^2 + d; and two scores are compared.
PARSIMONY_HD inline float tie_margin(float error, float row_norm, float best_score) {
  return 2 * error * (4 * row_norm + best_score);
}

// The relative error of a float32 dot product whose longest running sum has that many additions.
// It is linear, not a square root, because equal terms all round the same way.
inline float dot_product_error(int additions) {
  return 0x1p-24F * (4 + static_cast<float>(additions) / 2);
}

enum class EmptyRule { keep, shrink };

struct Smoothing {
  float alpha;
  EmptyRule empty = EmptyRule::keep;

  PARSIMONY_HD bool moves(int members) const { return members > 0 || empty == EmptyRule::shrink; }
  // The new centre is of_sum(members) * sum + (1 - alpha) * the old centre.
  PARSIMONY_HD float of_sum(int members) const {
    return members > 0 ? alpha / static_cast<float>(members) : 0;
  }
};

// centers_k = alpha * mean(rows labelled k) + (1 - alpha) * centers_k. Overwrites counts with each
// cluster's size, and adds that to hits.
template <class T>
struct UpdateCentersOf {
  Rows rows;
  int k;
  const T* x;
  const int* labels;
  Smoothing smoothing;
  float* centers;
  int* counts;
  Index* hits;

  auto path() const { return std::tuple{smoothing.empty}; }
  Access access() const {
    return Access()
        .reads(x, rows.size())
        .reads(labels, rows.count)
        .writes(centers, Index{k} * rows.dim)
        .writes(counts, k)
        .writes(hits, k);
  }
};
PARSIMONY_TYPED_KERNELS(UpdateCenters)
PARSIMONY_TYPED_TRIAL(UpdateCenters)
PARSIMONY_CUDA_CANDIDATES(UpdateCenters)

// *penalty = sum_i |x_i - centers[labels[i]]|^2 / (2 rows.size()), and dx = scale * (x - its
// centre).
template <class T>
struct ClusterPenaltyOf {
  Rows rows;
  const T* x;
  const float* centers;
  const int* labels;
  float scale;
  float* penalty;
  T* dx;
  Write write = Write::overwrite;
  int k = 0;  // if it is not given, the centres may reach any distance

  Access access() const {
    if (k == 0) return Access::everything();
    return Access()
        .reads(x, rows.size())
        .reads(centers, Index{k} * rows.dim)
        .reads(labels, rows.count)
        .writes(penalty)
        .writes(dx, rows.size());
  }
};
PARSIMONY_TYPED_KERNELS(ClusterPenalty)
PARSIMONY_TYPED_TRIAL(ClusterPenalty)
PARSIMONY_CUDA_CANDIDATES(ClusterPenalty)

// The three stages in order, on the same rows and centres: the whole loss, forward and backward.
template <class T>
struct ClusterLossOf {
  AssignOf<T> assign;
  UpdateCentersOf<T> update;
  ClusterPenaltyOf<T> pull;

  auto path() const {
    return std::tuple{assign.rows.interleave, update.smoothing.empty, pull.write};
  }
  Access access() const { return assign.access().include(update.access()).include(pull.access()); }
};
PARSIMONY_TYPED_KERNELS(ClusterLoss)
PARSIMONY_TYPED_TRIAL(ClusterLoss)

template <class Context, class T>
void run_stages(Context& context, const ClusterLossOf<T>& op) {
  run(context, op.assign);
  run(context, op.update);
  run(context, op.pull);
}

}  // namespace parsimony
