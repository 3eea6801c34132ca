// One-warp kernels that each use one wrapper of kernels/cuda/ptx.cuh.
#pragma once

#include "kernels/backend.h"

namespace parsimony::cuda {

// Copies 128 values through shared memory, with zeros for values 4 to 7.
void probe_copy(Backend& backend, bool vectors, const float* from, float* to);
// Rounds 32 values to TF32.
void probe_rounding(Backend& backend, float* values);
// c[16 x 8] += a[16 x 8] * b[8 x 8], all row-major.
void probe_mma(Backend& backend, const float* a, const float* b, float* c);

}  // namespace parsimony::cuda
