// Convolution of small images, 3 x 3 or 5 x 5 at stride 1 with "same" padding, in TF32.
//
// Implicit GEMM works out an address and copies an element once per tap. These kernels keep a band
// of the padded image in shared memory, so an element is copied and rounded once, and a tap is only
// an offset.
#pragma once

#include "kernels/conv.h"

namespace parsimony::cuda {

// Channels and filters of 16, 32, 48 or 64.
Candidate<Context, ConvForward> direct_forward();
Candidate<Context, ConvInputGradient> direct_input_gradient();
Candidate<Context, ConvWeightGradient> direct_weight_gradient();

// Up to three channels.
Candidate<Context, ConvForward> first_layer_forward();
Candidate<Context, ConvWeightGradient> first_layer_weight_gradient();

}  // namespace parsimony::cuda
