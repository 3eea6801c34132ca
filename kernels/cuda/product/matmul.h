// Two of Matmul's candidates, for those who use them from another file.
#pragma once

#include "kernels/cuda/context.h"

namespace parsimony::cuda {

// A small product with its bias in one kernel, in tiles of `side` x `side`: 16 or 32.
Candidate<Context, Matmul> small_matmul(int side);
void matmul_by_cublas(Context& context, const Matmul& op);

}  // namespace parsimony::cuda
