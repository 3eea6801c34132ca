#include <fmt/format.h>
#include <hwy/targets.h>

#include "kernels/cpu/context.h"
#include "kernels/host_backend.h"

namespace parsimony {
namespace {

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(const BackendOptions& options) : context_(options) {
    if (options.conv == ConvProvider::cudnn)
      throw std::runtime_error("cuDNN convolution needs a CUDA device, and this run is on the CPU");
  }

  std::string kind() const override { return "cpu"; }
  std::string description() const override {
    const auto targets = hwy::SupportedTargets() & HWY_TARGETS;
    return fmt::format("CPU, {} thread{}, {}, fp32", context_.threads(),
                       context_.threads() == 1 ? "" : "s", hwy::TargetName(targets & -targets));
  }

 private:
  void execute(const Operation& operation) override {
    std::visit([&](const auto& op) { cpu::run(context_, op); }, operation);
  }
  void execute_any(const AnyOperation& operation) override { operation.cpu(context_); }

  cpu::Context context_;
};

}  // namespace

std::unique_ptr<Backend> open_cpu_backend(const BackendOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace parsimony
