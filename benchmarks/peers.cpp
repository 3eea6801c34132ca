// What the shipped CUDA kernels are timed against.
#include "benchmarks/bench.h"
#include "benchmarks/cuda/ladder.h"
#include "benchmarks/cuda/unfused.h"
#include "kernels/cuda/cudnn.h"

namespace parsimony::bench {
namespace {

// Null in a build without cuDNN.
std::shared_ptr<cuda::Cudnn> cudnn_if_built(cuda::Context& context) {
  try {
    return cuda::open_cudnn(context);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

template <class Op>
void add_cudnn(std::vector<Implementation>& peers, cuda::Context& context, const Operation& kind) {
  if (!std::holds_alternative<Op>(kind)) return;
  if constexpr (std::is_same_v<decltype(Op::shape), PoolShape>) {
    if (std::get<Op>(kind).shape.relu) return;
  }
  if (const auto cudnn = cudnn_if_built(context))
    peers.push_back({"cudnn", [cudnn](const Operation& op) { cudnn->run(std::get<Op>(op)); }});
}

}  // namespace

std::vector<Implementation> peers_for(Device& device, const Operation& kind) {
  if (device.backend().kind() != "cuda") return {};
  cuda::Context& context = cuda::context_of(device.backend());
  std::vector<Implementation> peers;
  add_cudnn<ConvForward>(peers, context, kind);
  add_cudnn<ConvInputGradient>(peers, context, kind);
  add_cudnn<ConvWeightGradient>(peers, context, kind);
  add_cudnn<PoolForward>(peers, context, kind);
  add_cudnn<PoolBackward>(peers, context, kind);
  if (std::holds_alternative<ClusterLoss>(kind))
    peers.push_back({"cublas-thrust", [&context](const Operation& op) {
                       cuda::run_unfused(context, std::get<ClusterLoss>(op));
                     }});
  for (const cuda::Rung& rung : cuda::ladder()) {
    if (std::holds_alternative<Assign>(kind))
      peers.push_back({std::string("ladder-") + rung.name, [&context, rung](const Operation& op) {
                         rung.run(context, std::get<Assign>(op));
                       }});
  }
  return peers;
}

}  // namespace parsimony::bench
