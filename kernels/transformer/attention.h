// Attention, for each image and head:   y = softmax(q k^T / sqrt(head_size)) v
//
// q, k, v and y are batch x tokens x heads x head_size. The tokens x tokens scores are never
// stored: the forward pass keeps each query's log of the sum of exponentials, from which the
// backward pass makes any block of weights again.
#pragma once

#include <cmath>

#include "kernels/candidates.h"

namespace parsimony {

struct AttentionShape {
  static constexpr int largest_head = 64;
  int batch, tokens, heads, head_size;

  PARSIMONY_HD int width() const { return heads * head_size; }
  PARSIMONY_HD Index queries() const { return Index{batch} * heads * tokens; }
  PARSIMONY_HD Index size() const { return queries() * head_size; }
  PARSIMONY_HD float scale() const { return 1 / sqrtf(static_cast<float>(head_size)); }
  // Of a head's first token. Heads are numbered across the batch.
  PARSIMONY_HD Index start(Index head) const {
    return head / heads * tokens * width() + head % heads * head_size;
  }
};

template <class T>
struct AttendOf {
  AttentionShape shape;
  const T *q, *k, *v;
  T* y;
  float* log_sums;  // batch x heads x tokens

  Access access() const {
    const Index size = shape.size();
    return Access().reads(q, size).reads(k, size).reads(v, size).writes(y, size).writes(
        log_sums, shape.queries());
  }
};
PARSIMONY_TYPED_KERNELS(Attend)
PARSIMONY_TYPED_TRIAL(Attend)
PARSIMONY_CUDA_CANDIDATES(Attend)

// The same for one query of each image, so q and y are batch x heads x head_size.
struct AttendOnce {
  AttentionShape shape;
  const float *q, *k, *v;
  float* y;

  auto path() const { return std::tuple{shape.heads, shape.head_size}; }
  Access access() const {
    const Index size = shape.size(), one = Index{shape.batch} * shape.width();
    return Access().reads(q, one).reads(k, size).reads(v, size).writes(y, one);
  }
};
PARSIMONY_KERNELS(AttendOnce)

// With p the weights, dv = p^T dy. The scores' gradient is ds = p * (dy v^T - dy . y) /
// sqrt(head_size), and then dq = ds k and dk = ds^T q. All three are overwritten.
template <class T>
struct AttendBackwardOf {
  AttentionShape shape;
  const T *q, *k, *v, *y, *dy;
  const float* log_sums;
  T *dq, *dk, *dv;

  Access access() const {
    Access all = Access().reads(log_sums, shape.queries());
    for (const T* const* input : {&q, &k, &v, &y, &dy}) all.reads(*input, shape.size());
    for (T* const* output : {&dq, &dk, &dv}) all.writes(*output, shape.size());
    return all;
  }
};
PARSIMONY_TYPED_KERNELS(AttendBackward)
PARSIMONY_TYPED_TRIAL(AttendBackward)
PARSIMONY_CUDA_CANDIDATES(AttendBackward)

}  // namespace parsimony
