// The CPU's convolution kernels, which candidates.cpp chooses among. Only the direct one gives
// the bias's gradient.
#pragma once

#include "kernels/cpu/correlation.h"
#include "kernels/cpu/product.h"

namespace parsimony::cpu {

// In direct.cpp.
void correlate_directly(Context& context, const Correlation& op);
void sum_patches_directly(Context& context, const ConvWeightGradient& op);

// An operation, and how a kernel is to run it.
template <class Op, class How>
struct Done : Op {
  How how;
};

// In winograd.cpp, for tiles of `how` x `how` outputs.
template <class T>
using WinogradOf = Done<CorrelationOf<T>, int>;
template <class T>
using WinogradSumsOf = Done<ConvWeightGradientOf<T>, int>;

// In packed.cpp.
template <class T>
using PackedOf = Done<CorrelationOf<T>, Factors>;
template <class T>
using PackedSumsOf = Done<ConvWeightGradientOf<T>, Factors>;

#define PARSIMONY_CONV_KERNEL(function, Op)                 \
  void function(Context& context, const Op##Of<float>& op); \
  void function(Context& context, const Op##Of<Bf16>& op);

PARSIMONY_CONV_KERNEL(by_winograd, Winograd)
PARSIMONY_CONV_KERNEL(by_winograd, WinogradSums)
PARSIMONY_CONV_KERNEL(by_packing, Packed)
PARSIMONY_CONV_KERNEL(by_packing, PackedSums)
// In depthwise.cpp, for groups of one channel.
PARSIMONY_CONV_KERNEL(by_channels, Correlation)
PARSIMONY_CONV_KERNEL(by_channels, ConvWeightGradient)

}  // namespace parsimony::cpu
