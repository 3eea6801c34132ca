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

template <class Op>
Candidate<Context, Op> cudnn_candidate(int way) {
  const auto fit = [way](Context& context, const Op& op) {
    Cudnn* const cudnn = context.cudnn_if_usable();
    return fit_if(cudnn && cudnn->has_way(ConvCall::of(op), way), context.cudnn() != nullptr);
  };
  const auto run = [way](Context& context, const Op& op) {
    context.cudnn_if_usable()->run(ConvCall::of(op), way);
  };
  return {Cudnn::name_of_way(way), fit, run};
}

template <class Op>
Candidate<Context, Op> tiled_candidate(const Tiling& tiling) {
  return {tiling.name(),
          [tiling](Context& context, const Op& op) { return fit_of(tiling, context, op); },
          [tiling](Context& context, const Op& op) { run_tiled(tiling, context, op); }};
}

// When cuDNN is the provider, only the general kernel stays beside it.
template <class Op>
Candidates<Op> conv_candidates(const Context& context, Candidates<Op> list) {
  std::vector<Tiling> tilings = conv_tilings();
  if (context.cudnn()) list.clear(), tilings = {{general_tile}};
  for (int way = 0; cudnn_version() > 0 && way < Cudnn::ways; ++way)
    list.push_back(cudnn_candidate<Op>(way));
  for (const Tiling& tiling : tilings) list.push_back(tiled_candidate<Op>(tiling));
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
  return conv_candidates<ConvInputGradient>(context, {direct_input_gradient()});
}

Candidates<ConvWeightGradient> candidates(const Context& context, const ConvWeightGradient&) {
  return conv_candidates<ConvWeightGradient>(
      context, {direct_weight_gradient(),
                first_layer_weight_gradient(),
                {"direct-four-channels", if_lacks_a_channel<ConvWeightGradient>,
                 weights_with_four_channels}});
}

void run(Context& context, const ConvForward& op) { run_chosen(context, op); }
void run(Context& context, const ConvInputGradient& op) { run_chosen(context, op); }

void run(Context& context, const ConvWeightGradient& op) {
  const CanWait until_the_optimizer(context);
  run_chosen(context, op);
}

}  // namespace parsimony::cuda
