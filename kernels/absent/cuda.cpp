// Stands in for the CUDA back end in a build without a toolkit.
#include <stdexcept>

#include "kernels/backend.h"

namespace parsimony {

std::unique_ptr<Backend> open_cuda_backend(const BackendOptions&) {
  throw std::runtime_error(
      "this build has no CUDA support; install the CUDA toolkit and build again");
}

}  // namespace parsimony
