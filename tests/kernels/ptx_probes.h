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

// What a warpgroup's product may be missing, for the emulator's own tests.
enum class Omission { nothing, publish, wait };
// c[128 x 64] = a[128 x 32] * b[64 x 32]. False if the card has no wgmma.
bool probe_wgmma(Backend& backend, const float* a, const float* b, float* c, bool a_in_registers,
                 Omission omission = Omission::nothing);

}  // namespace parsimony::cuda
