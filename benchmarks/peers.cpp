// What the shipped CUDA kernels are timed against.
#include "benchmarks/bench.h"
#include "benchmarks/cuda/ladder.h"
#include "benchmarks/cuda/unfused.h"
#include "kernels/cuda/context.h"

namespace parsimony::bench {

std::vector<Implementation> peers_for(Device& device, const AnyOperation& kind) {
  if (device.backend().kind() != "cuda") return {};
  cuda::Context& context = cuda::context_of(device.backend());
  std::vector<Implementation> peers;
  const auto add = [&]<class Op>(const std::string& name, const Op* of_kind, auto run) {
    if (!of_kind) return;
    peers.push_back({name, [&context, run](const AnyOperation& operation) -> Backend::Work {
                       return std::bind_front(run, std::ref(context), *operation.as<Op>());
                     }});
  };
  const auto by_cudnn = [](cuda::Context& in, const auto& op) { in.cudnn_if_usable()->run(op); };
  const auto add_pool = [&](const auto* pool) {
    if (pool && !pool->shape.relu && context.cudnn_if_usable()) add("cudnn", pool, by_cudnn);
  };
  add_pool(kind.as<PoolForward>());
  add_pool(kind.as<PoolBackward>());
  add("cublas-thrust", kind.as<ClusterLoss>(), cuda::run_unfused);
  for (const cuda::Rung& rung : cuda::ladder())
    add(std::string("ladder-") + rung.name, kind.as<Assign>(), rung.run);
  for (const cuda::AttentionRung& rung : cuda::attention_ladder())
    add(std::string("ladder-") + rung.name, kind.as<Attend>(), rung.run);
  return peers;
}

}  // namespace parsimony::bench
