// Stands in for cuDNN in a build without it.
#include "kernels/cuda/cudnn.h"

#include <stdexcept>

namespace parsimony::cuda {

std::unique_ptr<Cudnn> open_cudnn(Context&) {
  throw std::runtime_error(
      "this build has no cuDNN; install it, or set CUDNN_ROOT, and build again");
}

std::size_t cudnn_version() { return 0; }

}  // namespace parsimony::cuda
