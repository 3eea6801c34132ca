// Replaces kernels/cuda/ptx.cuh, which documents these, with their meaning in the PTX manual.
#pragma once

#include <cuda_runtime.h>

#include <cstring>

namespace parsimony::cuda {

template <class T>
T& block_shared() {
  static char key;
  return *static_cast<T*>(simt::shared_array(&key, sizeof(T)));
}

inline float* dynamic_shared() { return static_cast<float*>(simt::dynamic_shared()); }

template <class Vector>
Vector load(const void* from) {
  simt::require_aligned(from, sizeof(Vector));
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector>
void store(void* to, const Vector& value) {
  simt::require_aligned(to, sizeof value);
  std::memcpy(to, &value, sizeof value);
}

template <int Floats>
void copy_async(float* to, const float* from, bool valid) {
  simt::start_copy(to, from, Floats * sizeof(float), valid);
}

inline void commit_copies() { simt::commit_copies(); }

template <int Pending>
void wait_for_copies() {
  simt::wait_for_copies(Pending);
}

inline std::uint32_t to_tf32(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return (std::isfinite(value) ? bits + 0x1000 : bits) & ~0x1FFFU;
}

void mma(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]);

}  // namespace parsimony::cuda
