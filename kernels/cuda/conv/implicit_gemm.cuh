// Convolution of any shape, as a product whose one operand is the image's patches.
#pragma once

#include "kernels/cuda/product/tiling.cuh"

namespace parsimony::cuda {

// wgmma's come first.
std::vector<Tiling> conv_tilings();

Fit fit_of(const Tiling& tiling, const Context& context, const ConvForward& op);
Fit fit_of(const Tiling& tiling, const Context& context, const ConvInputGradient& op);
Fit fit_of(const Tiling& tiling, const Context& context, const ConvWeightGradient& op);

void run_tiled(const Tiling& tiling, Context& context, const ConvForward& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvInputGradient& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvWeightGradient& op);

}  // namespace parsimony::cuda
