// The ways in which cuDNN's graph API can run one pass of a convolution.
#pragma once

#include <cudnn.h>

#include <functional>
#include <vector>

#include "kernels/conv.h"
#include "kernels/options.h"

namespace parsimony::cuda {

enum class ConvPass { forward, input_gradient, weight_gradient };

// In a backward pass y is the output's gradient, and x or the weight is the result.
struct ConvArrays {
  const float *x, *weight, *y, *bias = nullptr;
};

struct ConvPlan {
  std::size_t scratch_bytes;
  std::function<cudnnStatus_t(const ConvArrays&, void* scratch)> run;
};

// cuDNN's first few suggestions that keep the precision; none if it has no engine for the graph.
// A bias is added in the convolution's own kernel.
std::vector<ConvPlan> graph_plans(cudnnHandle_t handle, const ConvShape& shape, ConvPass pass,
                                  bool bias, Precision precision);

}  // namespace parsimony::cuda
