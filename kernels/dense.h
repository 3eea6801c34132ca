// Row-major matrix operations.
#pragma once

#include "kernels/candidates.h"

namespace parsimony {

// c[rows x columns] = a[rows x depth] * b[depth x columns] + bias[columns].
// A transposed operand is stored with its two axes swapped. A bias needs Write::overwrite.
struct Matmul {
  int rows, columns, depth;
  const float* a;
  bool a_transposed = false;
  const float* b;
  bool b_transposed = false;
  const float* bias = nullptr;
  float* c;
  Write write = Write::overwrite;
  // For a transposed `a`: a_sums[i] = sum_d a[i, d], written as c is. Beside a dense layer's weight
  // gradient, that is its bias's.
  float* a_sums = nullptr;

  Access access() const {
    return Access()
        .reads(a, Index{rows} * depth)
        .reads(b, Index{depth} * columns)
        .reads(bias, columns)
        .writes(c, Index{rows} * columns)
        .writes(a_sums, rows);
  }
};
PARSIMONY_KERNELS(Matmul)
PARSIMONY_CANDIDATES(Matmul, cuda, PARSIMONY_CUDA_LIST)

// sums[j] = sum_i x[i, j]: a bias's gradient.
template <class T>
struct ColumnSumOf {
  int rows, columns;
  const T* x;
  float* sums;
  Write write = Write::overwrite;

  Access access() const { return Access().reads(x, Index{rows} * columns).writes(sums, columns); }
};
PARSIMONY_TYPED_KERNELS(ColumnSum)

// y[i, :] = scale * factors[i] * x[i, :]. y may be x.
struct ScaleRows {
  int rows, columns;
  float scale = 1;
  const float *factors, *x;
  float* y;
  Write write = Write::overwrite;

  Access access() const {
    const Index size = Index{rows} * columns;
    return Access().reads(factors, rows).reads(x, size).writes(y, size);
  }
};
PARSIMONY_KERNELS(ScaleRows)

// y[n, j, i] = x[n, i, j] for `count` matrices of rows x columns.
struct Transpose {
  int count, rows, columns;
  const float* x;
  float* y;
  Write write = Write::overwrite;

  auto path() const { return std::tuple{count, rows}; }
  Access access() const {
    const Index size = Index{count} * rows * columns;
    return Access().reads(x, size).writes(y, size);
  }
};
PARSIMONY_KERNELS(Transpose)

}  // namespace parsimony
