#pragma once

#include "kernels/dense.h"

namespace parsimony::cuda {

// False, with nothing done, for a product that is better left to cuBLAS.
bool run_small_matmul(Context& context, const Matmul& op);

}  // namespace parsimony::cuda
