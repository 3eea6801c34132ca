// cuDNN's deterministic convolutions as candidates, and its pooling as the benchmarks' peer.
#pragma once

#include <memory>

#include "kernels/conv.h"
#include "kernels/options.h"
#include "kernels/pool.h"

namespace parsimony::cuda {

enum class ConvPass { forward, input_gradient, weight_gradient };

// In a backward pass y is the output's gradient, and x or the weight is the result.
struct ConvCall {
  ConvShape shape;
  ConvPass pass;
  Element element;  // of x and y
  const void *x, *weight, *y, *bias = nullptr;
  float* dbias = nullptr;

  template <class T>
  static ConvCall of(const ConvForwardOf<T>& op) {
    return {op.shape, ConvPass::forward, element_of<T>, op.x, op.weight, op.y, op.bias};
  }
  template <class T>
  static ConvCall of(const ConvInputGradientOf<T>& op) {
    return {op.shape, ConvPass::input_gradient, element_of<T>, op.dx, op.weight, op.dy};
  }
  template <class T>
  static ConvCall of(const ConvWeightGradientOf<T>& op) {
    return {op.shape, ConvPass::weight_gradient, element_of<T>, op.x, op.dweight, op.dy, nullptr,
            op.dbias};
  }
};

class Cudnn {
 public:
  // The graph API's first suggestions, then the legacy API's. Both come from heuristics and not
  // from a clock, so a number names the same kernels in every process.
  static constexpr int graph_ways = 6, ways = graph_ways + 2;
  static std::string name_of_way(int way) {
    return way < graph_ways ? "cudnn-graph-" + std::to_string(way + 1)
                            : "cudnn-legacy-" + std::to_string(way - graph_ways + 1);
  }

  virtual ~Cudnn() = default;

  // The first question about a way prepares it, so it must not be inside a capture.
  virtual bool has_way(const ConvCall& /*call*/, int /*way*/) { return false; }
  virtual void run(const ConvCall& /*call*/, int /*way*/) {}

  // By the first way that it has.
  virtual void run(const ConvForward& op) = 0;
  virtual void run(const ConvInputGradient& op) = 0;
  virtual void run(const ConvWeightGradient& op) = 0;
  // Without ReLU, winners or a clustering gradient.
  virtual void run(const PoolForward& op) = 0;
  virtual void run(const PoolBackward& op) = 0;
};

// In a build without cuDNN, the first throws and the second is 0.
std::unique_ptr<Cudnn> open_cudnn(Context& context);
std::size_t cudnn_version();

}  // namespace parsimony::cuda
