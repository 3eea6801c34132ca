// Arithmetic on flat arrays. An output may be an input of the same size.
#pragma once

#include "kernels/common.h"

namespace parsimony {

// y[i] = value.
struct Fill {
  Index count;
  float value;
  float* y;

  Access access() const { return Access().writes(y, count); }
};
PARSIMONY_KERNELS(Fill)

enum class Operator { add, subtract, multiply };

// y[i] = a[i] `op` b[i % period]. So b may be like a, one value per channel, or one value.
template <class T>
struct CombineOf {
  Operator op;
  Index count, period;
  const T *a, *b;
  T* y;
  Write write = Write::overwrite;

  template <class Number>
  PARSIMONY_HD Number of(Number left, Number right) const {
    return op == Operator::add        ? left + right
           : op == Operator::subtract ? left - right
                                      : left * right;
  }

  auto path() const { return std::tuple{op}; }
  Access access() const { return Access().reads(a, count).reads(b, period).writes(y, count); }
};
PARSIMONY_TYPED_KERNELS(Combine)

// An array as outer x middle x inner.
struct Axes {
  int outer, middle, inner;

  PARSIMONY_HD Index size() const { return reduced_size() * middle; }
  PARSIMONY_HD Index reduced_size() const { return Index{outer} * inner; }
};

// y[o, i] = scale * sum_m x[o, m, i].
template <class T>
struct ReduceOf {
  Axes axes;
  float scale;
  const T* x;
  T* y;
  Write write = Write::overwrite;

  auto path() const { return std::tuple{axes.outer}; }
  Access access() const { return Access().reads(x, axes.size()).writes(y, axes.reduced_size()); }
};
PARSIMONY_TYPED_KERNELS(Reduce)

// y[o, m, i] = scale * x[o, i]: Reduce's derivative.
template <class T>
struct BroadcastOf {
  Axes axes;
  float scale;
  const T* x;
  T* y;
  Write write = Write::overwrite;

  auto path() const { return std::tuple{axes.outer}; }
  Access access() const { return Access().reads(x, axes.reduced_size()).writes(y, axes.size()); }
};
PARSIMONY_TYPED_KERNELS(Broadcast)

}  // namespace parsimony
