// Everything that only a GPU can do: inline PTX, shared memory and aligned vector access.
// The emulator in tests/simt replaces this header and wgmma_ptx.cuh, and tests/kernels/ptx_test.cpp
// checks each wrapper on both.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/ptx_fallback.cuh"

namespace parsimony::cuda {

// The block's one T in shared memory. Uninitialised.
template <class T>
__device__ T& block_shared() {
  __shared__ T value;
  return value;
}

// The shared memory that the launch asked for.
__device__ inline float* dynamic_shared() {
  extern __shared__ float4 dynamic[];
  return reinterpret_cast<float*>(dynamic);
}

// The address must be a multiple of the vector's size.
template <class Vector>
__device__ Vector load(const void* from) {
  return *static_cast<const Vector*>(from);
}
template <class Vector>
__device__ void store(void* to, const Vector& value) {
  *static_cast<Vector*>(to) = value;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
using namespace fallback;

// The fallbacks need more registers, so there a kernel gets all that it wants.
constexpr int resident_blocks(int) { return 1; }
__device__ constexpr bool compiled_with_bf16() { return false; }
#else

// How many of a kernel's blocks the compiler should fit on a multiprocessor.
// With 0 it chooses for itself.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000  // Blackwell's code needs more registers
constexpr int resident_blocks(int wanted) { return wanted > 2 ? 2 : 1; }
#else
constexpr int resident_blocks(int wanted) { return wanted; }
#endif
__device__ constexpr bool compiled_with_bf16() { return true; }

// Starts a copy of 1 or 4 floats from global to shared memory, or of zeros unless `valid`.
template <int Floats>
__device__ void copy_async(float* to, const float* from, bool valid) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(to))),
               "l"(__cvta_generic_to_global(from)), "n"(4 * Floats), "r"(valid ? 4 * Floats : 0)
               : "memory");
}

// Closes a group of copies.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's newest `Pending` groups.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Rounds to 11 significant bits, ties away from zero.
__device__ inline std::uint32_t to_tf32(float value) {
  std::uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

// The same, but ties may go to even: on sm_90 that is one instruction instead of three.
__device__ inline std::uint32_t round_for_mma(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  std::uint32_t bits;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
#else
  return to_tf32(value);
#endif
}

// One warp: c[16 x 8] += a[16 x 8] * b[8 x 8]. Lane 4 g + t holds
//   a[g, t], a[g + 8, t], a[g, t + 4], a[g + 8, t + 4];   b[t, g], b[t + 4, g];
//   c[g, 2 t], c[g, 2 t + 1], c[g + 8, 2 t], c[g + 8, 2 t + 1].
__device__ inline void mma(float (&c)[4], const std::uint32_t (&a)[4],
                           const std::uint32_t (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Two values as bfloat16 in one word, the first in its low half.
__device__ inline std::uint32_t to_bf16_pair(float first, float second) {
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// As mma, with a depth of 16: where that has depth t, this has the pair 2 t, 2 t + 1.
__device__ inline void mma_bf16(float (&c)[4], const std::uint32_t (&a)[4],
                                const std::uint32_t (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// One warp reads four 8 x 8 blocks of bfloat16 from shared memory. Lane 8 n + i gives the address
// of block n's line i. Lane 4 g + t gets the pair 2 t, 2 t + 1 of each block's line g or, if they
// are transposed, of its column g.
template <bool Transposed>
__device__ void load_blocks(std::uint32_t (&to)[4], const void* line) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(line));
  if (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  }
}

#endif

}  // namespace parsimony::cuda
