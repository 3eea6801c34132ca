#pragma once

#include "kernels/dense.h"

namespace parsimony::cuda {

// With tiles of 16 x 16, or of 32 x 32.
Candidate<Context, Matmul> small_matmul(int side);

}  // namespace parsimony::cuda
