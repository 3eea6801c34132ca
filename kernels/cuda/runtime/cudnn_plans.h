// The ways in which cuDNN's graph API can run one pass of a convolution.
#pragma once

#include <cudnn.h>

#include <functional>
#include <optional>
#include <vector>

#include "kernels/cuda/cudnn.h"

namespace parsimony::cuda {

inline cudnnDataType_t data_type_of(Element element) {
  return element == Element::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

struct ConvPlan {
  std::size_t scratch_bytes;
  std::function<cudnnStatus_t(const ConvCall&, void* scratch)> run;
};

// Making a plan may compile a kernel, so it waits until the plan is wanted. It may also fail.
using ConvSuggestion = std::function<std::optional<ConvPlan>()>;

// Those that are deterministic and keep the precision, best first; none if cuDNN has no engine for
// the graph. A bias is added in the convolution's own kernel.
std::vector<ConvSuggestion> graph_suggestions(cudnnHandle_t handle, const ConvCall& call,
                                              Precision precision);

// How many there would be on the card that this JSON describes, which need not be here. Nothing
// before cuDNN 9.8.
std::optional<int> count_engines(const std::string& card, const ConvCall& call,
                                 Precision precision);

}  // namespace parsimony::cuda
