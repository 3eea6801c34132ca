// cuDNN as a second provider of convolution, and as the benchmarks' peer for pooling.
#pragma once

#include <memory>

#include "kernels/conv.h"
#include "kernels/options.h"
#include "kernels/pool.h"

namespace parsimony::cuda {

class Cudnn {
 public:
  virtual ~Cudnn() = default;

  // The first run of each shape times cuDNN's algorithms, so it must not be inside a capture.
  virtual void run(const ConvForward& op) = 0;
  virtual void run(const ConvInputGradient& op) = 0;
  virtual void run(const ConvWeightGradient& op) = 0;
  // Without ReLU, winners or a clustering gradient.
  virtual void run(const PoolForward& op) = 0;
  virtual void run(const PoolBackward& op) = 0;
};

// Throws in a build without cuDNN.
std::unique_ptr<Cudnn> open_cudnn(Context& context);

}  // namespace parsimony::cuda
