#pragma once

#include <cuda_runtime.h>

namespace thrust::cuda {

struct Policy {
  Policy on(cudaStream_t) const { return *this; }
};

inline constexpr Policy par_nosync;

template <class Allocator>
Policy par(Allocator&) {
  return {};
}

}  // namespace thrust::cuda
