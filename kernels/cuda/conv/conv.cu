// The ways in which a GPU can run each pass of a convolution: the kernels for small images, cuDNN's
// plans, and implicit GEMM in each tiling.
#include "kernels/cuda/conv/direct_conv.h"
#include "kernels/cuda/conv/implicit_gemm.cuh"

namespace parsimony::cuda {

// Three channels cannot be copied 16 bytes at a time, so they are given a fourth of zeros.
template <class Op>
Fit if_lacks_a_channel(Context&, const Op& op) {
  const ConvShape& s = op.shape;
  return fit_if(s.channels == 3 && s.groups == 1 && s.input_size() / 3 * 4 < max_tensor_elements);
}

ConvShape with_four_channels(ConvShape s) {
  s.channels = 4;
  return s;
}

void add_a_channel(Context& context, const float* from, Index count, float* to) {
  for_each(context, count / 3, [=] __device__(Index i) {
    store(to + 4 * i, Pack<4>{{from[3 * i], from[3 * i + 1], from[3 * i + 2], 0}});
  });
}

void forward_with_four_channels(Context& context, const ConvForward& op) {
  const ConvShape wider = with_four_channels(op.shape);
  const Scratch<float> x(context.workspace(), wider.input_size()),
      weight(context.workspace(), wider.weight_size());
  add_a_channel(context, op.x, op.shape.input_size(), x.data());
  add_a_channel(context, op.weight, op.shape.weight_size(), weight.data());
  run(context, ConvForward{wider, x.data(), weight.data(), op.bias, op.y});
}

void weights_with_four_channels(Context& context, const ConvWeightGradient& op) {
  const ConvShape wider = with_four_channels(op.shape);
  const Scratch<float> x(context.workspace(), wider.input_size()),
      dweight(context.workspace(), wider.weight_size());
  add_a_channel(context, op.x, op.shape.input_size(), x.data());
  run(context, ConvWeightGradient{wider, x.data(), op.dy, dweight.data(), op.dbias});
  for_each(context, op.shape.weight_size(),
           [to = op.dweight, from = dweight.data()] __device__(Index i) {
             to[i] = from[i + static_cast<int>(i) / 3];
           });
}

// For a kernel that can only overwrite the input's gradient: to add to that, it writes aside.
template <class Op>
Candidate<Context, Op> overwriting(Candidate<Context, Op> candidate) {
  return candidate;
}
template <class T>
Candidate<Context, ConvInputGradientOf<T>> overwriting(
    Candidate<Context, ConvInputGradientOf<T>> candidate) {
  candidate.run = [overwrite = candidate.run](Context& context, const ConvInputGradientOf<T>& op) {
    if (op.write == Write::overwrite) return overwrite(context, op);
    const Scratch<T> aside(context.workspace(), op.shape.input_size());
    overwrite(context, {op.shape, op.dy, op.weight, aside.data()});
    run(context, ScaleOf<T>{op.shape.input_size(), 1, aside.data(), op.dx, op.write});
  };
  return candidate;
}

template <class Op>
void add_cudnn_candidates(Candidates<Op>& list, bool by_rule) {
  for (int way = 0; cudnn_version() > 0 && way < Cudnn::ways; ++way) {
    const auto fit = [way](Context& context, const Op& op) {
      Cudnn* const cudnn = context.cudnn_if_usable();
      return fit_if(cudnn && cudnn->has_way(ConvCall::of(op), way), context.cudnn() != nullptr);
    };
    const auto run = [way](Context& context, const Op& op) {
      context.cudnn_if_usable()->run(ConvCall::of(op), way);
    };
    list.push_back(overwriting(Candidate<Context, Op>{Cudnn::name_of_way(way), fit, run, by_rule}));
  }
}

template <class Op>
auto by_tiles(const Tiling& tiling) {
  return [tiling](Context& context, const Op& op) { run_tiled(tiling, context, op); };
}

// When cuDNN is the provider, only the general kernel stays beside it.
template <class Op>
Candidates<Op> conv_candidates(const Context& context, Candidates<Op> list) {
  std::vector<Tiling> tilings = conv_tilings(!std::is_same_v<Op, ConvWeightGradient>);
  const auto if_pointwise = [](Context& in, const Op& op) {
    return fit_if(op.shape.is_pointwise() && !in.convolves_only_by_tiles(), false);
  };
  list.push_back(
      {"cublas", if_pointwise, [](Context& in, const Op& op) { run_by_cublas(in, op); }});
  if (context.cudnn()) list.clear(), tilings = {{general_tile}};
  add_cudnn_candidates(list, context.cudnn() != nullptr);
  for (const Tiling& tiling : tilings) {
    const auto fit = [tiling](Context& in, const Op& op) { return fit_of(tiling, in, op); };
    list.push_back(overwriting(Candidate<Context, Op>{tiling.name(), fit, by_tiles<Op>(tiling)}));
  }
  return list;
}

template <class Op>
Candidates<Op> bf16_candidates(const Context& context, bool with_splits) {
  std::vector<Tiling> tilings = bf16_tilings(with_splits);
  Candidates<Op> list;
  // It is best at dense layers, which have too few pixels for our tiles to fill the GPU.
  const auto if_pointwise = [](Context&, const Op& op) {
    return fit_if(op.shape.is_pointwise(), op.shape.height * op.shape.width == 1);
  };
  if (context.cudnn()) {
    tilings = {tilings.back()};
  } else {
    list.push_back(
        {"cublas", if_pointwise, [](Context& in, const Op& op) { run_by_cublas(in, op); }});
  }
  add_cudnn_candidates(list, context.cudnn() != nullptr);
  for (const Tiling& tiling : tilings) {
    const auto fit = [=](Context& in, const Op& op) {
      return fit_in_bf16(tiling, in, product_size(op), with_splits);
    };
    list.push_back({tiling.name(), fit, by_tiles<Op>(tiling)});
  }
  return list;
}

Candidates<ConvForward> candidates(const Context& context, const ConvForward&) {
  return conv_candidates<ConvForward>(
      context,
      {direct_forward(),
       first_layer_forward(),
       {"direct-four-channels", if_lacks_a_channel<ConvForward>, forward_with_four_channels}});
}

Candidates<ConvInputGradient> candidates(const Context& context, const ConvInputGradient&) {
  return conv_candidates<ConvInputGradient>(context, {overwriting(direct_input_gradient())});
}

Candidates<ConvWeightGradient> candidates(const Context& context, const ConvWeightGradient&) {
  return conv_candidates<ConvWeightGradient>(
      context, {direct_weight_gradient(),
                first_layer_weight_gradient(),
                {"direct-four-channels", if_lacks_a_channel<ConvWeightGradient>,
                 weights_with_four_channels}});
}

Candidates<ConvForwardOf<Bf16>> candidates(const Context& context, const ConvForwardOf<Bf16>&) {
  return bf16_candidates<ConvForwardOf<Bf16>>(context, false);
}
Candidates<ConvInputGradientOf<Bf16>> candidates(const Context& context,
                                                 const ConvInputGradientOf<Bf16>&) {
  return bf16_candidates<ConvInputGradientOf<Bf16>>(context, false);
}
Candidates<ConvWeightGradientOf<Bf16>> candidates(const Context& context,
                                                  const ConvWeightGradientOf<Bf16>&) {
  return bf16_candidates<ConvWeightGradientOf<Bf16>>(context, true);
}

template <class T>
void compute(Context& context, const ConvWeightGradientOf<T>& op) {
  const CanWait until_the_optimizer(context);
  run_chosen(context, op);
}

PARSIMONY_RUN_TYPED(ConvForward, run_chosen)
PARSIMONY_RUN_TYPED(ConvInputGradient, run_chosen)
PARSIMONY_RUN_TYPED(ConvWeightGradient, compute)

}  // namespace parsimony::cuda
