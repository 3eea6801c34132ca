// PARSIMONY_TEST_DEVICE=cpu|cuda says where tests tagged [device] run, and
// PARSIMONY_TEST_VECTORS=avx2|portable holds the CPU's kernels to an older instruction set.
#define CATCH_CONFIG_RUNNER
#include <hwy/targets.h>

#include <iostream>

#include "engine/error.h"
#include "tests/support.h"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    parsimony::test_device();
  } catch (const std::exception& error) {
    const bool no_gpu = dynamic_cast<const parsimony::MissingGpu*>(&error) != nullptr;
    std::cout << (no_gpu ? "skipped: " : "FAILED: ") << error.what() << '\n';
    return no_gpu ? skipped : 1;
  }
  const std::string vectors = parsimony::environment("PARSIMONY_TEST_VECTORS");
  if (vectors == "avx2" && (hwy::SupportedTargets() & HWY_AVX2) == 0) return skipped;
  if (!vectors.empty())
    hwy::SetSupportedTargetsForTest(vectors == "avx2" ? HWY_AVX2 : HWY_STATIC_TARGET);
  if (Catch::Session().run(argc, argv) != 0) return 1;
  if (parsimony::reason_for_skipping.empty()) return 0;
  std::cout << "skipped: " << parsimony::reason_for_skipping << '\n';
  return skipped;
}
