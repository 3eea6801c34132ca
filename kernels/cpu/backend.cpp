#include <fmt/format.h>
#include <hwy/targets.h>

#include <fstream>

#include "kernels/cpu/context.h"
#include "kernels/cpu/in_process_backend.h"
#include "kernels/cpu/product.h"

namespace parsimony {
namespace {

std::string processor_name() {
  std::ifstream list("/proc/cpuinfo");
  for (std::string line; std::getline(list, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(": ") + 2);
  }
  return "unnamed processor";
}

class CpuBackend final : public InProcessBackend {
 public:
  explicit CpuBackend(const BackendOptions& options)
      : context_(options), in_bf16_(options.precision == Precision::bf16) {
    if (options.conv == ConvProvider::cudnn)
      throw std::runtime_error("cuDNN convolution needs a CUDA device, and this run is on the CPU");
  }

  std::string kind() const override { return "cpu"; }
  std::string description() const override {
    const auto targets = hwy::SupportedTargets() & HWY_TARGETS;
    return fmt::format("CPU, {} thread{}, {}, {}", context_.threads(),
                       context_.threads() == 1 ? "" : "s", hwy::TargetName(targets & -targets),
                       !in_bf16_                  ? "fp32"
                       : cpu::has_pair_products() ? "bf16"
                                                  : "bf16 widened to fp32");
  }
  std::string identity() const override { return processor_name() + ", " + description(); }

  Precision precision() const override { return in_bf16_ ? Precision::bf16 : Precision::fp32; }
  bool favours_bytes() const override {
    return cpu::has_vnni() && std::ranges::count(context_.chooser.disabled(), "vnni") == 0;
  }

  CandidateList list_candidates(const AnyOperation& operation) override {
    return operation.cpu_candidates ? operation.cpu_candidates(context_)
                                    : Backend::list_candidates(operation);
  }
  Chooser& chooser() override { return context_.chooser; }

 private:
  void perform(const AnyOperation& operation) override { operation.cpu(context_); }

  cpu::Context context_;
  bool in_bf16_;
};

}  // namespace

bool cpu::has_pair_products() {
#if HWY_ARCH_X86
  // Highway asks the processor each time, and in a virtual machine that takes microseconds.
  static const bool has = __builtin_cpu_supports("avx512bf16") &&
                          (hwy::SupportedTargets() & HWY_TARGETS & HWY_AVX3) != 0;
  return has;
#else
  return false;
#endif
}

std::unique_ptr<Backend> open_cpu_backend(const BackendOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace parsimony
