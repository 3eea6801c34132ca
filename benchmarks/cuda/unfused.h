// The clustering loss as cuBLAS and Thrust calls: the fused kernels' peer.
#pragma once

#include "kernels/cluster.h"

namespace parsimony::cuda {

// It overwrites the gradient.
void run_unfused(Context& context, const ClusterLoss& op);

}  // namespace parsimony::cuda
