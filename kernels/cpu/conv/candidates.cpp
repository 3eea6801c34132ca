// The ways in which the CPU can run each pass of a convolution.
#include "kernels/cpu/amx.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/conv/kernels.h"
#include "kernels/dense.h"

namespace parsimony::cpu {
namespace {

// A pass as the kernels take it. They leave the bias's gradient to this function.
template <template <class> class Op, class T>
auto for_kernel(Context& context, const Op<T>& op) {
  if constexpr (std::is_same_v<Op<T>, ConvWeightGradientOf<T>>) {
    if (op.dbias)
      run(context, ColumnSumOf<T>{op.shape.output_pixels(), op.shape.filters, op.dy, op.dbias});
    return op;
  } else {
    return CorrelationOf<T>::of(op);
  }
}

template <class Op, class How>
Done<Op, How> done(const Op& op, How how) {
  return {op, how};
}

// A larger tile saves more products, but has more to transform and wastes more of a small map.
// Past eight points, side + kernel - 1, float32 is not accurate enough; nor for a side of 6 with
// over 256 channels.
template <class Op>
Candidate<Context, Op> winograd(int side, bool rivals_pairs) {
  const auto fit = [=](Context&, const Op& op) {
    const ConvShape& s = op.shape;
    const bool loses = rivals_pairs && s.height * s.width < 64 && s.group_channels() >= 256;
    return fit_if((s.kernel == 3 || s.kernel == 5) && side + s.kernel - 1 <= 8 && s.stride == 1 &&
                      s.group_channels() % 16 == 0 && s.group_filters() % 16 == 0 &&
                      (side < 6 || std::max(s.group_channels(), s.group_filters()) <= 256),
                  side == 4 && !loses);
  };
  return {"winograd-" + std::to_string(side), fit, [side](Context& context, const Op& op) {
            by_winograd(context, done(for_kernel(context, op), side));
          }};
}

template <class Op>
Candidate<Context, Op> depthwise() {
  return {"depthwise",
          [](Context&, const Op& op) {
            return fit_if(op.shape.groups > 1 && op.shape.group_channels() == 1);
          },
          [](Context& context, const Op& op) { by_channels(context, for_kernel(context, op)); }};
}

template <class Op>
Candidate<Context, Op> packed(const char* name, Factors factors, Fit fit) {
  return {name, [fit](Context&, const Op&) { return fit; },
          [factors](Context& context, const Op& op) {
            by_packing(context, done(for_kernel(context, op), factors));
          }};
}

void directly(Context& context, const ConvWeightGradient& op) { sum_patches_directly(context, op); }
template <class Op>
void directly(Context& context, const Op& op) {
  correlate_directly(context, Correlation::of(op));
}

template <template <class> class OpOf, class T>
Candidates<OpOf<T>> ways_to_run(const OpOf<T>& op) {
  using Op = OpOf<T>;
  const bool pairs = is_bf16<T> && has_pair_products();
  Candidates<Op> list{winograd<Op>(4, pairs), winograd<Op>(2, pairs), winograd<Op>(6, pairs),
                      depthwise<Op>()};
  if constexpr (is_bf16<T>) {
    // With few channels, copying the patches takes AMX longer than Winograd takes in all.
    const bool few_channels = op.shape.group_channels() < 64;
    if (has_amx())
      list.insert(few_channels ? list.end() : list.begin(),
                  packed<Op>("amx", Factors::tiles, Fit::preferred));
    list.push_back(packed<Op>("pairs", Factors::pairs, fit_if(true, pairs)));
    list.push_back(packed<Op>("packed", Factors::floats, Fit::preferred));
  } else {
    // Patches of a few channels are better read where they lie.
    list.push_back(
        packed<Op>("packed", Factors::floats, fit_if(true, op.shape.group_channels() >= 16)));
    list.push_back(
        {"direct", always, [](Context& context, const Op& one) { directly(context, one); }});
  }
  return list;
}

}  // namespace

#define PARSIMONY_CONV_PASS(Op)                                                                  \
  Candidates<Op##Of<float>> candidates(const Context&, const Op& op) { return ways_to_run(op); } \
  Candidates<Op##Of<Bf16>> candidates(const Context&, const Op##Of<Bf16>& op) {                  \
    return ways_to_run(op);                                                                      \
  }                                                                                              \
  PARSIMONY_RUN_TYPED(Op, run_chosen)

PARSIMONY_CONV_PASS(ConvForward)
PARSIMONY_CONV_PASS(ConvInputGradient)
PARSIMONY_CONV_PASS(ConvWeightGradient)

}  // namespace parsimony::cpu
