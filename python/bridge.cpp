#include "python/bridge.h"

#include <stdexcept>

#include "kernels/cpu/context.h"

namespace parsimony {

void run_on_cpu(const Borrowed& from, const ClusteringWork& work) {
  cpu::Context context(from.options);
  context.lender = from.lend;
  for (const auto& operation : work)
    std::visit([&](const auto& op) { cpu::run(context, op); }, operation);
}

// bridge.cu takes their place.
[[gnu::weak]] int serve_borrowed_checks() { return 1; }
[[gnu::weak]] void run_on_gpu(const Borrowed&, const ClusteringWork&) {
  throw std::runtime_error(
      "parsimony_torch was built without CUDA; install a CUDA toolkit, 12.0 or later, and "
      "reinstall it");
}

}  // namespace parsimony
