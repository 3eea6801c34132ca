// How a back end computes.
#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <string>
#include <vector>

namespace parsimony {

// fp32 means float32 accuracy. tf32 lets tensor cores keep 11 bits of each factor: mma's are
// rounded, and wgmma's are cut off. A CPU takes it as fp32. bf16 is tf32 for float32 tensors, and
// has a model store its activations and their gradients in bfloat16.
enum class Precision { fp32, tf32, bf16 };

// `gemm` leaves convolution only our implicit GEMM, and `cudnn` leaves it only cuDNN.
enum class ConvProvider { automatic, gemm, cudnn };

// The GPU's special paths. All but `branches` are families of candidates.
enum class FastPath { branches, direct, wgmma, assign, update, dense, pool, lrn };
inline constexpr std::array fast_path_names = {"branches", "direct", "wgmma", "assign",
                                               "update",   "dense",  "pool",  "lrn"};
using FastPaths = std::bitset<fast_path_names.size()>;
inline constexpr std::array other_family_names = {
    "mma",    "fma",   "packs", "wide",      "cublas", "cudnn", "winograd",
    "packed", "pairs", "amx",   "depthwise", "bytes",  "vnni",  "axes"};

struct BackendOptions {
  int threads = 0;  // on the CPU; 0: OpenMP's default
  Precision precision = Precision::tf32;
  ConvProvider conv = ConvProvider::automatic;
  int gpu = 0;
  FastPaths disabled = {};
  std::vector<std::string> disabled_families = {};
  bool own_kernels = false;  // neither cuBLAS nor cuDNN
  // A GPU runs no kernel before it has been compared with the CPU's. The kernels' own tests turn
  // this off, since they must see a wrong result and not its replacement.
  bool checked = true;
  // Takes the lines about those checks. By default they go to stderr.
  std::function<void(const std::string&)> say = {};
};

}  // namespace parsimony
