// Convolution of any shape, as a product whose one operand is the image's patches.
#pragma once

#include "kernels/cuda/product/tiling.cuh"

namespace parsimony::cuda {

// wgmma's come first.
std::vector<Tiling> conv_tilings(bool with_overlapped);

template <class T>
ProductSize product_size(const ConvForwardOf<T>& op) {
  const ConvShape& s = op.shape;
  return {s.groups, s.output_pixels(), s.group_filters(), s.patch()};
}

// Of the phase with the most taps.
template <class T>
ProductSize product_size(const ConvInputGradientOf<T>& op) {
  const ConvShape& s = op.shape;
  const int taps = ceil_div(s.kernel, s.stride);
  return {s.groups, s.batch * ceil_div(s.height, s.stride) * ceil_div(s.width, s.stride),
          s.group_channels(), taps * taps * s.group_filters()};
}

template <class T>
ProductSize product_size(const ConvWeightGradientOf<T>& op) {
  const ConvShape& s = op.shape;
  return {s.groups, s.patch() + (op.dbias ? 1 : 0), s.group_filters(), s.output_pixels()};
}

Fit fit_of(const Tiling& tiling, const Context& context, const ConvForward& op);
Fit fit_of(const Tiling& tiling, const Context& context, const ConvInputGradient& op);
Fit fit_of(const Tiling& tiling, const Context& context, const ConvWeightGradient& op);

void run_tiled(const Tiling& tiling, Context& context, const ConvForward& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvInputGradient& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvWeightGradient& op);

// In bf16_conv.cu. Only a weight gradient has splits.
std::vector<Tiling> bf16_tilings(bool with_splits);
Fit fit_in_bf16(const Tiling& tiling, const Context& context, const ProductSize& p,
                bool with_splits);

void run_tiled(const Tiling& tiling, Context& context, const ConvForwardOf<Bf16>& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvInputGradientOf<Bf16>& op);
void run_tiled(const Tiling& tiling, Context& context, const ConvWeightGradientOf<Bf16>& op);

// In pointwise.cu.
void run_by_cublas(Context& context, const ConvForward& op);
void run_by_cublas(Context& context, const ConvInputGradient& op);
void run_by_cublas(Context& context, const ConvWeightGradient& op);
void run_by_cublas(Context& context, const ConvForwardOf<Bf16>& op);
void run_by_cublas(Context& context, const ConvInputGradientOf<Bf16>& op);
void run_by_cublas(Context& context, const ConvWeightGradientOf<Bf16>& op);

}  // namespace parsimony::cuda
