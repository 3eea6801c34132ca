// Launching kernels, and the index arithmetic and vectors that they share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/context.h"
#include "kernels/cuda/ptx.cuh"

namespace parsimony::cuda {

inline constexpr int warp_size = 32;
inline constexpr unsigned whole_warp = 0xFFFFFFFF;
inline constexpr int usual_threads = 256;
inline constexpr int usual_blocks = 4;  // per multiprocessor; aiming for more, ptxas would spill

// Blocks are one-dimensional throughout.
__device__ inline int thread_id() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_threads() { return static_cast<int>(blockDim.x); }
__device__ inline int lane_id() { return thread_id() % warp_size; }
__device__ inline int block_id() { return static_cast<int>(blockIdx.x); }
__device__ inline int warp_id() { return thread_id() / warp_size; }

struct Geometry {
  dim3 blocks;
  int threads = usual_threads;
  std::size_t shared_floats = 0;
};

template <class... Parameters, class... Arguments>
void launch(Context& context, void (*kernel)(Parameters...), const Geometry& geometry,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = geometry.blocks;
  config.blockDim = dim3(geometry.threads);
  config.dynamicSmemBytes = geometry.shared_floats * sizeof(float);
  config.stream = context.stream();
  cudaLaunchAttribute priority{};
  priority.id = cudaLaunchAttributePriority;
  priority.val.priority = context.priority();
  config.attrs = &priority;
  config.numAttrs = context.claim ? 1 : 0;  // it matters only between a graph's branches
  allow_shared_memory(reinterpret_cast<const void*>(kernel), config.dynamicSmemBytes);
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  context.count_launch();
}

// How many of a kernel's blocks the whole GPU runs at once.
template <class... Parameters>
int blocks_at_once(const Context& context, void (*kernel)(Parameters...), int threads,
                   std::size_t shared_floats) {
  allow_shared_memory(reinterpret_cast<const void*>(kernel), shared_floats * sizeof(float));
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads,
                                                      shared_floats * sizeof(float)),
        "asking for a kernel's occupancy");
  return std::max(blocks, 1) * context.multiprocessors();
}

// Enough blocks of usual_threads to give each item a thread, or to fill the GPU.
inline int blocks_for(const Context& context, Index items, int per_multiprocessor = usual_blocks) {
  return static_cast<int>(std::clamp<Index>(ceil_div<Index>(items, usual_threads), 1,
                                            Index{per_multiprocessor} * context.multiprocessors()));
}

__device__ inline Index first_item() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index item_stride() { return Index{gridDim.x} * blockDim.x; }

template <int Blocks, class Body>
__global__ void __launch_bounds__(usual_threads, resident_blocks(Blocks))
    for_each_kernel(Index count, Body body) {
  for (Index i = first_item(); i < count; i += item_stride()) body(i);
}

// Runs body(0..count-1). With count = rows * warp_size, whole warps share row i / warp_size.
// A body that needs many registers asks for fewer `Blocks` on a multiprocessor.
template <int Blocks = usual_blocks, class Body>
void for_each(Context& context, Index count, const Body& body) {
  launch(context, for_each_kernel<Blocks, Body>, {dim3(blocks_for(context, count, Blocks))}, count,
         body);
}

// Division of 0 <= n < 2^31 by a constant, as a multiplication and a shift.
class Divisor {
 public:
  struct Result {
    int quotient, remainder;
  };

  explicit Divisor(int value) : value_(value) {
    while (Index{1} << shift_ < value) ++shift_;
    magic_ = static_cast<unsigned>((((Index{1} << shift_) - value) << 32) / value + 1);
  }
  __device__ Result divide(int n) const {
    const auto quotient = static_cast<int>((__umulhi(n, magic_) + n) >> shift_);
    return {quotient, n - quotient * value_};
  }

 private:
  int value_;
  unsigned magic_, shift_ = 0;
};

__device__ inline bool within(int position, int size) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(size);
}

// Neighbouring values that move in one instruction.
template <int Width, class T = float>
struct alignas(Width * sizeof(T)) Pack {
  T values[Width];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }
};

// Values as the tensor cores take them.
template <int Width>
using Tf32 = Pack<Width, std::uint32_t>;

template <int Width>
__device__ Tf32<Width> rounded(const Pack<Width>& values) {
  Tf32<Width> result;
#pragma unroll
  for (int i = 0; i < Width; ++i) result[i] = round_for_mma(values[i]);
  return result;
}

__device__ inline float squared_norm(const Pack<4>& v) {
  return v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + v[3] * v[3];
}

// Whether runs of `length` floats from these addresses divide into aligned packs of four.
template <class... T>
bool packs_of_four(Index length, const T*... addresses) {
  return length % 4 == 0 &&
         ((reinterpret_cast<std::uintptr_t>(addresses) % (4 * sizeof(T)) == 0) && ...);
}

template <int Width>
__device__ __forceinline__ void store(float* to, Pack<Width> values, Write write) {
  if (write == Write::accumulate) {
    const auto old = load<Pack<Width>>(to);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] += old[i];
  }
  store(to, values);
}

__device__ inline void put(float& to, float value, Write write) {
  to = write == Write::accumulate ? to + value : value;
}

}  // namespace parsimony::cuda
