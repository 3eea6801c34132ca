// The operations that training spends its time in, on inputs like those it gives them.
#pragma once

#include "tests/cases/operands.h"

namespace parsimony::cases {

Case conv_forward(const ConvShape& shape);
Case conv_input_gradient(const ConvShape& shape);
Case conv_weight_gradient(const ConvShape& shape);

struct Product {
  int rows, columns, depth;
  bool a_transposed = false, b_transposed = false, bias = false;
  Write write = Write::overwrite;
};
Case matmul(const Product& product);

Case pool_forward(const PoolShape& shape);
// With `pull`, the pool's input is also clustered as those rows.
Case pool_backward(const PoolShape& shape, std::optional<Rows> pull = {}, int k = 5);

// Rows scattered round the first `used` of k centres, all some way from the origin.
struct Clustering {
  Rows rows;
  int k, used = k;
  float noise = 0.5F;  // the centres are spread by 1
  EmptyRule empty = EmptyRule::keep;
  Write write = Write::overwrite;
};
struct ClusteredRows {
  std::vector<float> x, centers;
  std::vector<int> labels;
};
ClusteredRows clustered_rows(const Clustering& clustering);

Case assign(const Clustering& clustering);
Case update(const Clustering& clustering);
Case penalty(const Clustering& clustering);
Case cluster_loss(const Clustering& clustering);

// The whole loss on given values, with lambda 1.
ClusterLoss cluster_loss_on(Operands& operands, const Rows& rows, const std::vector<float>& x,
                            const std::vector<float>& centers, Smoothing smoothing,
                            Write write = Write::overwrite);

}  // namespace parsimony::cases
