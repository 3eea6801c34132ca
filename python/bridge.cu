#include "kernels/cuda/context.h"
#include "python/bridge.h"

namespace parsimony {

void run_on_gpu(const Borrowed& from, const ClusteringWork& work) {
  cuda::Context context(from.options, static_cast<cudaStream_t>(from.stream), from.lend);
  for (const auto& operation : work)
    std::visit([&](const auto& op) { cuda::run(context, op); }, operation);
}

}  // namespace parsimony
