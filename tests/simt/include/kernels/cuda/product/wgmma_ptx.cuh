// Replaces kernels/cuda/product/wgmma_ptx.cuh, which documents these. See tests/simt/wgmma.cpp.
#pragma once

#include <cuda_runtime.h>

namespace parsimony::cuda {

inline bool compiled_with_wgmma() {
  return simt::settings.capability == 90 && simt::code_version() == 90;
}

std::uint32_t shared_address(const void* pointer);
void publish_to_wgmma();
void begin_wgmma();
void commit_wgmma();
void wait_for_wgmma_groups(int pending);
template <int Pending = 0>
void wait_for_wgmma() {
  wait_for_wgmma_groups(Pending);
}

template <int Blocks>
void pin(float (&)[Blocks][4]) {}

enum class WgmmaFactors { tf32, bf16, transposed_bf16 };

// `a` is in registers, or else has a descriptor.
void start_wgmma(float* c, int columns, const std::uint32_t* a_registers, std::uint64_t a,
                 std::uint64_t b, WgmmaFactors factors = WgmmaFactors::tf32);

template <bool Transposed, int Blocks>
void wgmma_bf16(float (&c)[Blocks][4], std::uint64_t a, std::uint64_t b) {
  start_wgmma(&c[0][0], 8 * Blocks, nullptr, a, b,
              Transposed ? WgmmaFactors::transposed_bf16 : WgmmaFactors::bf16);
}

template <int Blocks>
void wgmma(float (&c)[Blocks][4], std::uint64_t a, std::uint64_t b) {
  start_wgmma(&c[0][0], 8 * Blocks, nullptr, a, b);
}
template <int Blocks>
void wgmma(float (&c)[Blocks][4], const std::uint32_t (&a)[4], std::uint64_t b) {
  start_wgmma(&c[0][0], 8 * Blocks, a, 0, b);
}

}  // namespace parsimony::cuda
