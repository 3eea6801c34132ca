// The wrappers of ptx.cuh in plain CUDA, for cards before Ampere. This mma is right but slow, so
// no candidate that uses it applies there.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/bfloat16.h"

namespace parsimony::cuda::fallback {

template <int Floats>
__device__ void copy_async(float* to, const float* from, bool valid) {
  struct alignas(Floats * sizeof(float)) Vector {
    float values[Floats];
  };
  *reinterpret_cast<Vector*>(to) = valid ? *reinterpret_cast<const Vector*>(from) : Vector{};
}

__device__ inline void commit_copies() {}

template <int Pending>
__device__ void wait_for_copies() {}

__device__ inline std::uint32_t to_tf32(float value) {
  return (__float_as_uint(value) + (isfinite(value) ? 0x1000 : 0)) & ~0x1FFFU;
}

__device__ inline std::uint32_t round_for_mma(float value) { return to_tf32(value); }

__device__ inline std::uint32_t to_bf16_pair(float first, float second) {
  return Bf16(first).bits | std::uint32_t{Bf16(second).bits} << 16;
}

// These cards refuse bfloat16 products, so no kernel that uses them is chosen.
__device__ inline void mma_bf16(float (&)[4], const std::uint32_t (&)[4],
                                const std::uint32_t (&)[2]) {
  __trap();
}
template <bool Transposed>
__device__ void load_blocks(std::uint32_t (&to)[4], const void*) {
  to[0] = to[1] = to[2] = to[3] = 0;
  __trap();
}

// Each lane fetches its two rows of a and its two columns of b from the lanes that hold them.
__device__ inline void mma(float (&c)[4], const std::uint32_t (&a)[4],
                           const std::uint32_t (&b)[2]) {
  const auto from = [](int lane, std::uint32_t bits) {
    return __uint_as_float(__shfl_sync(0xFFFFFFFF, bits, lane));
  };
  const int lane = static_cast<int>(threadIdx.x) % 32, row = lane / 4 * 4, column = lane % 4 * 8;
#pragma unroll 1
  for (int t = 0; t < 4; ++t) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float top = from(row + t, a[2 * half]), bottom = from(row + t, a[2 * half + 1]);
      const float left = from(column + t, b[half]), right = from(column + 4 + t, b[half]);
      c[0] += top * left, c[1] += top * right, c[2] += bottom * left, c[3] += bottom * right;
    }
  }
}

}  // namespace parsimony::cuda::fallback
