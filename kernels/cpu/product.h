// The CPU's one tile product. Convolution, dense layers and distances are all calls to it.
#pragma once

#include "kernels/common.h"

namespace parsimony::cpu {

// c[i, j] = start[i, j] + sum_{run, step} a[i, run, step] * b[run, step, j]
//
// The depth comes in runs so that `a` can be an image's patches in place, one run per kernel row.
struct Product {
  struct Left {
    const float* data;
    Index row, step = 1, run = 0;  // strides
  };
  struct Right {
    const float* data;  // columns are contiguous
    Index step, run = 0;
  };
  struct Start {
    const float* data = nullptr;  // zeros if absent
    Index row = 0;                // 0 for a bias
  };

  int rows, columns, steps, runs = 1;
  Left a;
  Right b;
  Start start = {};
  float* c;
  Index c_row;
};

// For packed_product.h. `pairs` is for bfloat16, whose products a processor may add two at a time,
// and `tiles` is the same pairs for AMX.
enum class Factors { floats, pairs, tiles };
bool has_pair_products();

// c[i, j] = or += sum_step a[i, step] * b[step, j], for up to a panel of columns. The buffers have
// room for whole tiles. Lines of `a` are rows or, if it is transposed, steps.
struct PackedProduct {
  int rows, columns, steps;
  const float *a, *b;
  int b_pitch;
  float* c;
  int c_pitch;
  Write write;
};

}  // namespace parsimony::cpu
