// Stands in for the CUDA back end in a build without a toolkit.
#define PARSIMONY_CUDA_BODY \
  {}
#define PARSIMONY_CUDA_LIST \
  { return {}; }
#include <stdexcept>

#include "kernels/backend.h"
#include "kernels/kmeans/codes.h"
#include "kernels/kmeans/sums.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"
#include "kernels/transformer/tokens.h"

namespace parsimony {

std::unique_ptr<Backend> open_cuda_backend(const BackendOptions&) {
  throw NoGpu("this build has no CUDA support; install the CUDA toolkit and build again");
}

}  // namespace parsimony
