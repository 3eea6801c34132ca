// Convolution of small images, 3 x 3 or 5 x 5 at stride 1 with "same" padding, in TF32.
//
// Implicit GEMM works out an address and copies an element once per tap. These kernels keep a band
// of the padded image in shared memory, so an element is copied and rounded once, and a tap is only
// an offset. Each function returns false, having done nothing, for a shape outside its family.
#pragma once

#include "kernels/conv.h"

namespace parsimony::cuda {

// Channels and filters of 16, 32, 48 or 64.
bool run_direct(Context& context, const ConvForward& op);
bool run_direct(Context& context, const ConvInputGradient& op);
bool run_direct(Context& context, const ConvWeightGradient& op);

// Up to three channels.
bool run_first_layer(Context& context, const ConvForward& op);
bool run_first_layer(Context& context, const ConvWeightGradient& op);

}  // namespace parsimony::cuda
