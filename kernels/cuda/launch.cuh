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
struct alignas(Width * sizeof(T) < 16 ? Width * sizeof(T) : 16) Pack {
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

// Whether runs of `length` values from these addresses divide into aligned packs.
template <int Width, class... T>
bool packs_of(Index length, const T*... addresses) {
  return length % Width == 0 && ((reinterpret_cast<std::uintptr_t>(addresses) %
                                      std::min<std::size_t>(Width * sizeof(T), 16) ==
                                  0) &&
                                 ...);
}
template <class... T>
bool packs_of_four(Index length, const T*... addresses) {
  return packs_of<4>(length, addresses...);
}

// How many values are 16 bytes, which is the most that one instruction moves.
template <class T>
inline constexpr int full_width = 16 / sizeof(T);

template <int Width, class T>
__device__ __forceinline__ Pack<Width> load_floats(const T* from) {
  Pack<Width> values;
  if constexpr (is_bf16<T> && Width > 1) {
    const auto pairs = load<Pack<Width / 2, std::uint32_t>>(from);
#pragma unroll
    for (int i = 0; i < Width; ++i)
      values[i] = __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000);
  } else {
    constexpr int step = std::min(Width, 4);
#pragma unroll
    for (int first = 0; first < Width; first += step) {
      const auto some = load<Pack<step, T>>(from + first);
#pragma unroll
      for (int i = 0; i < step; ++i) values[first + i] = some[i];
    }
  }
  return values;
}

template <int Width, class T>
__device__ __forceinline__ void store(T* to, Pack<Width> values, Write write) {
  if (write == Write::accumulate) {
    const auto old = load_floats<Width>(to);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] += old[i];
  }
  if constexpr (is_bf16<T> && Width == 1) {
    *to = T(values[0]);
  } else if constexpr (is_bf16<T>) {
    Pack<Width / 2, std::uint32_t> pairs;
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) pairs[i] = to_bf16_pair(values[2 * i], values[2 * i + 1]);
    store(to, pairs);
  } else if constexpr (Width == 8) {
    store(to, Pack<4>{{values[0], values[1], values[2], values[3]}});
    store(to + 4, Pack<4>{{values[4], values[5], values[6], values[7]}});
  } else {
    store(to, values);
  }
}

// bfloat16 that shared memory holds as float32 is widened on its way, so its copy is done at once.
template <int Floats>
__device__ __forceinline__ void copy_async(float* to, const Bf16* from, bool valid) {
  const Pack<Floats> values = load_floats<Floats>(from);
  store(to, valid ? values : Pack<Floats>{});
}

template <int Width, class T>
__device__ __forceinline__ void store_floats(T* to, const Pack<Width>& values) {
  store(to, values, Write::overwrite);
}

template <class T>
__device__ void put(T& to, float value, Write write) {
  to = T(write == Write::accumulate ? to + value : value);
}

}  // namespace parsimony::cuda
