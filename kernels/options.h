// How a back end computes.
#pragma once

namespace parsimony {

// fp32 means float32 accuracy. tf32 lets tensor cores round their operands to 11 bits; the CPU
// always computes in fp32.
enum class Precision { fp32, tf32 };

// `automatic` is implicit GEMM, except that the CPU uses Winograd for wide 5 x 5 layers.
enum class ConvProvider { automatic, gemm, cudnn };

struct BackendOptions {
  int threads = 0;  // on the CPU; 0: OpenMP's default
  Precision precision = Precision::tf32;
  ConvProvider conv = ConvProvider::automatic;
  int gpu = 0;
};

}  // namespace parsimony
