// The ways in which the CPU can run each pass of a convolution.
#include "kernels/cpu/context.h"
#include "kernels/cpu/correlation.h"
#include "kernels/dense.h"

namespace parsimony::cpu {
namespace {

void sum_bias_gradient(Context& context, const ConvWeightGradient& op) {
  if (op.dbias)
    run(context, ColumnSum{op.shape.output_pixels(), op.shape.filters, op.dy, op.dbias});
}

template <class Op>
void by_winograd(int side, Context& context, const Op& op) {
  if constexpr (std::is_same_v<Op, ConvWeightGradient>) {
    sum_bias_gradient(context, op);
    sum_patches_by_winograd(context, op, side);
  } else {
    correlate_by_winograd(context, Correlation::of(op), side);
  }
}

// A larger tile saves more products, but has more to transform and wastes more of a small map.
// Past eight points, side + kernel - 1, float32 is not accurate enough; nor for a side of 6 with
// over 256 channels.
template <class Op>
Candidate<Context, Op> winograd(int side) {
  const auto fit = [side](Context&, const Op& op) {
    const ConvShape& s = op.shape;
    return fit_if((s.kernel == 3 || s.kernel == 5) && side + s.kernel - 1 <= 8 && s.stride == 1 &&
                      s.group_channels() % 16 == 0 && s.group_filters() % 16 == 0 &&
                      (side < 6 || std::max(s.group_channels(), s.group_filters()) <= 256),
                  side == 4);
  };
  return {"winograd-" + std::to_string(side), fit, std::bind_front(by_winograd<Op>, side)};
}

// A 1 x 1 convolution without a stride is a matrix product over all the pixels.
template <class Op>
Fit if_pointwise(Context&, const Op& op) {
  const ConvShape& s = op.shape;
  return fit_if(s.kernel == 1 && s.stride == 1 && s.pad == 0 && s.groups == 1,
                !std::is_same_v<Op, ConvWeightGradient>);
}

void forward_product(Context& context, const ConvForward& op) {
  run(context, Matmul{.rows = op.shape.output_pixels(),
                      .columns = op.shape.filters,
                      .depth = op.shape.channels,
                      .a = op.x,
                      .b = op.weight,
                      .b_transposed = true,
                      .bias = op.bias,
                      .c = op.y});
}

void input_product(Context& context, const ConvInputGradient& op) {
  run(context, Matmul{.rows = op.shape.output_pixels(),
                      .columns = op.shape.channels,
                      .depth = op.shape.filters,
                      .a = op.dy,
                      .b = op.weight,
                      .c = op.dx});
}

void weight_product(Context& context, const ConvWeightGradient& op) {
  sum_bias_gradient(context, op);
  run(context, Matmul{.rows = op.shape.filters,
                      .columns = op.shape.channels,
                      .depth = op.shape.output_pixels(),
                      .a = op.dy,
                      .a_transposed = true,
                      .b = op.x,
                      .c = op.dweight});
}

Fit if_strided(Context&, const ConvInputGradient& op) { return fit_if(op.shape.stride > 1); }

template <class Op>
void directly(Context& context, const Op& op) {
  correlate_directly(context, Correlation::of(op));
}

}  // namespace

Candidates<ConvForward> candidates(const Context&, const ConvForward&) {
  using Op = ConvForward;
  return {winograd<Op>(4),
          winograd<Op>(2),
          winograd<Op>(6),
          {"pointwise", if_pointwise<Op>, forward_product},
          {"direct", always, directly<Op>}};
}

Candidates<ConvInputGradient> candidates(const Context&, const ConvInputGradient&) {
  using Op = ConvInputGradient;
  return {winograd<Op>(4),
          winograd<Op>(2),
          winograd<Op>(6),
          {"pointwise", if_pointwise<Op>, input_product},
          {"taps", if_strided, spread_by_taps},
          {"direct", always, directly<Op>}};
}

Candidates<ConvWeightGradient> candidates(const Context&, const ConvWeightGradient&) {
  using Op = ConvWeightGradient;
  return {winograd<Op>(4),
          winograd<Op>(2),
          winograd<Op>(6),
          {"pointwise", if_pointwise<Op>, weight_product},
          {"direct", always, sum_patches_directly}};
}

void run(Context& context, const ConvForward& op) { run_chosen(context, op); }
void run(Context& context, const ConvInputGradient& op) { run_chosen(context, op); }
void run(Context& context, const ConvWeightGradient& op) { run_chosen(context, op); }

}  // namespace parsimony::cpu
