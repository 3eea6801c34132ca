#include "kernels/cuda/context.h"
#include "python/bridge.h"

namespace parsimony {

void run_on_gpu(const Borrowed& from, const ClusteringWork& work) {
  cuda::Context context(from.options, static_cast<cudaStream_t>(from.stream), from.lend);
  for (const auto& operation : work)
    std::visit([&](const auto& op) { context.submit(AnyOperation::of(op)); }, operation);
}

int serve_borrowed_checks() {
  return cuda::Context::serve_checks([](const BackendOptions& options) {
    cuda::check(cudaSetDevice(options.gpu), "selecting the GPU");
    // These last as long as the checker does.
    cudaStream_t stream = nullptr;
    cuda::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    auto context = std::make_unique<cuda::Context>(options, stream, cuda::allocate_device);
    context->workspace().lender = {};
    return context;
  });
}

}  // namespace parsimony
