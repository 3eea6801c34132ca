#include "kernels/cpu/context.h"

#include <hwy/targets.h>
#include <omp.h>
#ifdef __SSE__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

#include "kernels/host_memory.h"

namespace parsimony::cpu {
namespace {

// Dead units' momentum and shrinking centres decay into denormals, which x86 handles very slowly.
class FlushDenormals {
#ifdef __SSE__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | flush_inputs_and_results); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_inputs_and_results = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace

bool has_vnni() {
#ifdef __SSE__
  static const bool has = [] {
    const auto targets = hwy::SupportedTargets() & HWY_TARGETS;
    if ((targets & HWY_AVX3) != 0) return __builtin_cpu_supports("avx512vnni") != 0;
    unsigned features = 0, unused = 0;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    return (targets & HWY_AVX2) != 0 && (features & bit_AVXVNNI) != 0;
  }();
  return has;
#else
  return false;
#endif
}

Context::Context(const BackendOptions& options)
    : Workspace(allocate_host, release_host),
      chooser(options),
      threads_(options.threads > 0 ? options.threads : omp_get_max_threads()),
      conv_(options.conv) {}

void Context::spread(Index items, const void* closure,
                     void (*call)(const void*, Index, int)) const {
#pragma omp parallel num_threads(threads_) if (items > 1)
  {
    [[maybe_unused]] const FlushDenormals flush;
#pragma omp for schedule(guided) nowait
    for (Index item = 0; item < items; ++item) call(closure, item, omp_get_thread_num());
  }
}

}  // namespace parsimony::cpu
