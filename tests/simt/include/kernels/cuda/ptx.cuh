// Replaces kernels/cuda/ptx.cuh, which documents these, with their meaning in the PTX manual.
#pragma once

#include <cuda_runtime.h>

#include <cstring>

#include "kernels/cuda/ptx_fallback.cuh"

namespace parsimony::cuda {

template <class T>
T& block_shared() {
  static char key;
  return *static_cast<T*>(simt::shared_array(&key, sizeof(T)));
}

inline float* dynamic_shared() { return static_cast<float*>(simt::dynamic_shared()); }

template <class Vector>
Vector load(const void* from, simt::Place place = simt::Place()) {
  simt::require_aligned(from, sizeof(Vector));
  if (simt::settings.audit) simt::note_access(from, sizeof(Vector), false, place);
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector>
void store(void* to, const Vector& value, simt::Place place = simt::Place()) {
  simt::require_aligned(to, sizeof value);
  if (simt::settings.audit) simt::note_access(to, sizeof value, true, place);
  std::memcpy(to, &value, sizeof value);
}

inline bool before_ampere() { return simt::code_version() < 80; }
inline bool compiled_with_bf16() { return !before_ampere(); }

template <int Floats>
void copy_async(float* to, const float* from, bool valid, simt::Place place = simt::Place()) {
  if (simt::settings.audit) simt::note_access(to, Floats * sizeof(float), true, place);
  if (before_ampere()) return fallback::copy_async<Floats>(to, from, valid);
  simt::start_copy(to, from, Floats * sizeof(float), valid);
}

inline void commit_copies() { before_ampere() ? fallback::commit_copies() : simt::commit_copies(); }

template <int Pending>
void wait_for_copies() {
  before_ampere() ? fallback::wait_for_copies<Pending>() : simt::wait_for_copies(Pending);
}

using fallback::to_bf16_pair;
using fallback::to_tf32;

inline std::uint32_t round_for_mma(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (simt::code_version() < 90 || !std::isfinite(value)) return to_tf32(value);
  return (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFU;
}

void mma(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]);
void mma_bf16(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]);

void load_blocks(std::uint32_t (&to)[4], const void* line, bool transposed);
template <bool Transposed>
void load_blocks(std::uint32_t (&to)[4], const void* line, simt::Place place = simt::Place()) {
  simt::require_aligned(line, 16);
  if (simt::settings.audit) simt::note_access(line, 16, false, place);
  load_blocks(to, line, Transposed);
}

}  // namespace parsimony::cuda
