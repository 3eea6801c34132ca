// PARSIMONY_TEST_DEVICE=cpu|cuda says where tests tagged [device] run, and
// PARSIMONY_TEST_VECTORS=avx2|portable holds the CPU's kernels to an older instruction set.
#define CATCH_CONFIG_RUNNER
#include <hwy/targets.h>

#include <iostream>

#include "tests/support.h"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    parsimony::test_device();
  } catch (const std::exception& error) {
    std::cout << "skipped: " << error.what() << '\n';
    return skipped;
  }
  const std::string vectors = parsimony::environment("PARSIMONY_TEST_VECTORS");
  if (vectors == "avx2" && (hwy::SupportedTargets() & HWY_AVX2) == 0) return skipped;
  if (!vectors.empty())
    hwy::SetSupportedTargetsForTest(vectors == "avx2" ? HWY_AVX2 : HWY_STATIC_TARGET);
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
