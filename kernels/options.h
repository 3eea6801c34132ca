// How a back end computes.
#pragma once

#include <array>
#include <bitset>

namespace parsimony {

// fp32 means float32 accuracy. tf32 lets tensor cores round their operands to 11 bits; the CPU
// always computes in fp32.
enum class Precision { fp32, tf32 };

// `automatic` is implicit GEMM, except for the CPU's Winograd and the GPU's direct kernels.
enum class ConvProvider { automatic, gemm, cudnn };

// The GPU's special paths. Each has a general one that takes over when it is disabled.
enum class FastPath { branches, direct, wgmma, assign, update, dense, pool, lrn };
inline constexpr std::array fast_path_names = {"branches", "direct", "wgmma", "assign",
                                               "update",   "dense",  "pool",  "lrn"};
using FastPaths = std::bitset<fast_path_names.size()>;

struct BackendOptions {
  int threads = 0;  // on the CPU; 0: OpenMP's default
  Precision precision = Precision::tf32;
  ConvProvider conv = ConvProvider::automatic;
  int gpu = 0;
  FastPaths disabled = {};
};

}  // namespace parsimony
