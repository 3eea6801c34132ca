// The operations that training spends its time in, on inputs like those it gives them.
#pragma once

#include "kernels/kmeans/codes.h"
#include "kernels/kmeans/sums.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"
#include "kernels/transformer/tokens.h"
#include "tests/cases/operands.h"

namespace parsimony::cases {

Case conv_forward(const ConvShape& shape);
Case conv_input_gradient(const ConvShape& shape);
Case conv_added_gradient(const ConvShape& shape);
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
template <class T = float>
ClusterLossOf<T> cluster_loss_on(Operands& operands, const Rows& rows, const std::vector<float>& x,
                                 const std::vector<float>& centers, Smoothing smoothing,
                                 Write write = Write::overwrite);

// In flat_cases.cpp.
Case fill(Index count);
Case scale(Index count, Write write = Write::overwrite);
Case widen(Index count, Write write = Write::overwrite);
Case narrow(Index count, Write write = Write::overwrite);
Case combine(Operator op, Index count, Index period, Write write = Write::overwrite);
Case reduce(Axes axes, Write write = Write::overwrite);
Case broadcast(Axes axes, Write write = Write::overwrite);
Case activate(Activation function, Index count);
Case activate_backward(Activation function, Index count);
Case dropout(Index count);
Case lrn_forward(const LrnShape& shape);
Case lrn_backward(const LrnShape& shape);
Case column_sum(int rows, int columns, Write write = Write::overwrite);
Case scale_rows(int rows, int columns, Write write = Write::overwrite);
Case transpose(int count, int rows, int columns, Write write = Write::overwrite);
Case cross_entropy(int rows, int classes);
Case squared_error(Index count);
Case decov(int rows, int columns, Write write = Write::overwrite);
Case sgd_step(Index count, Schedule schedule, bool nesterov = false);
Case adamw_step(Index count, Schedule schedule);
Case finish_step(int count);
Case gather(int batch, int height, int width, Augmentation augmentation, bool staged = false,
            bool balanced = false);

// In norm_and_soft_cases.cpp.
struct BatchNorm {
  int rows, channels;
  int parts = 1;  // none: with the running statistics
  bool relu = true, residual = false, wants_dx = true;
};
Case channel_moments(const BatchNorm& layer);
Case normalize(const BatchNorm& layer);
Case normalize_sums(const BatchNorm& layer);
Case normalize_backward(const BatchNorm& layer);

Case nearest_distance(Rows rows, bool first);
Case draw_row(int count);
Case copy_row(Rows rows);
Case seed_centers(Rows rows, const std::vector<bool>& replace);

Case soft_assign(const Clustering& clustering, float temperature);
Case soft_assign_backward(const Clustering& clustering);
Case soft_update(const Clustering& clustering);
Case soft_update_backward(const Clustering& clustering, bool last);

// In kmeans_cases.cpp. A width below the rows' own has axes.
Case encode(int count, int dim, int width);
Case assign_exactly(const Clustering& clustering);
Case assign_by_codes(const Clustering& clustering, int width);
Case magnitude_range(Index count);
Case move_rows(int count, int dim, int k);
Case means_of_sums(int dim, int k);
Case center_distances(const Clustering& clustering);

// In transformer_cases.cpp.
Case attend(const AttentionShape& shape, float deviation = 1);
Case attend_backward(const AttentionShape& shape);
Case attend_once(const AttentionShape& shape);
struct Linear {
  int rows, inputs, outputs;
  bool norm = false, gelu = false, residual = false, by_tanh = false;
};
Case fused_linear(const Linear& layer);
Case byte_linear(const Linear& layer);
// Every factor is as large as it can be, and all have one sign.
Case largest_bytes(int inputs);
Case layer_norm(int rows, int width);
Case layer_norm_backward(int rows, int width, Write write = Write::accumulate);
Case gelu(Index count, bool backward, bool by_tanh = false);
Case scaled_sum(int rows, int width);
Case scaled_sum_backward(int rows, int width);
Case copy_runs(int runs, int length, Write write = Write::overwrite);
Case resizing_matrix(int from_side, int height, int width);
Case gather_rows(int batch, int width);

}  // namespace parsimony::cases
