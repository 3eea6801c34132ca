#include "models/transformer_builder.h"

#include "engine/ops/inference.h"
#include "engine/ops/transformer.h"

namespace parsimony {
namespace {

// A block's shortcut, with the steps round each product fused into it. It takes the parameters in
// the order in which TransformerBuilder::block makes them.
class FusedBlock {
 public:
  FusedBlock(const TransformerSizes& sizes, const Call& call) : s_(sizes), call_(call) {}

  Tensor of_all_tokens() { return from_queries(call_.inputs[0]); }
  // The other tokens are then only keys and values. The network's last normalisation follows.
  Tensor of_class_token() {
    const Tensor y =
        from_queries(ops::take_tokens(call_.tape, call_.inputs[0], 0, {.c = s_.width}));
    const Tensor weight = next(), bias = next();
    return ops::layer_norm(call_.tape, y, weight, bias, s_.epsilon);
  }

 private:
  Tensor next() { return call_.parameters.at(taken_++); }
  ops::LinearSteps next_norm() {
    return {.norm_weight = next(),
            .norm_bias = next(),
            .epsilon = s_.epsilon,
            .weight = {},
            .bias = {}};
  }
  Tensor linear(const Tensor& x, ops::LinearSteps steps) {
    steps.weight = next();
    steps.bias = next();
    if (steps.residual && s_.scales_branches) steps.scale = next();
    steps.in_bytes = call_.in_bytes;
    return ops::fused_linear(call_.tape, x, steps);
  }
  Tensor add_to(const Tensor& stream, const Tensor& x) {
    return linear(x, {.weight = {}, .bias = {}, .residual = stream});
  }
  Tensor attended(const Tensor& stream) {
    const Tensor& all = call_.inputs[0];
    const ops::LinearSteps norm = next_norm();
    const Tensor q = linear(stream, norm), k = linear(all, norm), v = linear(all, norm);
    return (stream.is(all) ? ops::attention : ops::attend_once)(call_.tape, q, k, v, s_.heads);
  }
  Tensor from_queries(Tensor stream) {
    stream = add_to(stream, attended(stream));
    ops::LinearSteps widen = next_norm();
    widen.gelu = true;
    widen.by_tanh = s_.gelu_by_tanh;
    return add_to(stream, linear(stream, widen));
  }

  const TransformerSizes& s_;
  const Call& call_;
  std::size_t taken_ = 0;
};

}  // namespace

NodeId TransformerBuilder::node(NodeId input, CustomNode custom) {
  for (Parameter& parameter : custom.parameters) parameter.name.insert(0, sizes.prefix);
  custom.takes_bf16 = custom.repeatable = true;
  return net.from(input).apply(std::move(custom)).last();
}

Parameter TransformerBuilder::per_channel(std::string name, float start) const {
  return {.name = std::move(name), .shape = {.c = sizes.width}, .start = {start}};
}

Parameter TransformerBuilder::table(std::string name, int count,
                                    std::vector<Index> stored_sizes) const {
  return {.name = std::move(name),
          .shape = {.w = count, .c = sizes.width},
          .deviation = 0.02F,
          .stored_sizes = std::move(stored_sizes)};
}

NodeId TransformerBuilder::linear(NodeId input, const std::string& name, int units, int side) {
  const Shape from = net.from(input).output(), to{1, from.h / side, from.w / side, units};
  const Parameter weight{
      .name = name + ".weight",
      .shape = {units, side, side, from.c},
      .role = Parameter::Role::weight,
      .layout = side > 1 ? Parameter::Layout::filters : Parameter::Layout::matrix,
      .deviation = 0.02F};
  const auto forward = [side](const Call& call) {
    return ops::conv(call.tape, call.inputs[0], call.parameters[0], call.parameters[1],
                     {.stride = side});
  };
  return node(input, {.description = side > 1 ? "patches" : "linear",
                      .forward = forward,
                      .parameters = {weight, {.name = name + ".bias", .shape = {.c = units}}},
                      .output = to,
                      .field = ReceptiveField{sizes.patch, sizes.patch, 0},
                      .flops = 2.0 * from.size() * units});
}

NodeId TransformerBuilder::layer_norm(const std::string& name) {
  const auto forward = [epsilon = sizes.epsilon](const Call& call) {
    return ops::layer_norm(call.tape, call.inputs[0], call.parameters[0], call.parameters[1],
                           epsilon);
  };
  return node(net.last(),
              {.description = "layer norm",
               .forward = forward,
               .parameters = {per_channel(name + ".weight", 1), per_channel(name + ".bias", 0)}});
}

NodeId TransformerBuilder::take_tokens(const std::string& description, int first, Shape shape) {
  const auto forward = [=](const Call& call) {
    return ops::take_tokens(call.tape, call.inputs[0], first, shape);
  };
  return node(net.last(), {.description = description, .forward = forward, .output = shape});
}

// Adds the last node to `stream`.
NodeId TransformerBuilder::join(NodeId stream, const std::string& scale) {
  if (!sizes.scales_branches) return net.add(stream).last();
  const auto forward = [](const Call& call) {
    return ops::scaled_sum(call.tape, call.inputs[1], call.inputs[0], call.parameters[0]);
  };
  return node(net.last(), {.description = "scale, add",
                           .forward = forward,
                           .more_inputs = {stream},
                           .parameters = {per_channel(scale, 1)}});
}

NodeId TransformerBuilder::add_mlp(const std::string& at) {
  const BlockNames& names = sizes.names;
  const NodeId stream = net.last();
  const auto gelu = [by_tanh = sizes.gelu_by_tanh](const Call& call) {
    return ops::gelu(call.tape, call.inputs[0], by_tanh);
  };
  node(linear(layer_norm(at + names.second_norm), at + names.widen, 4 * sizes.width),
       {.description = "GELU", .forward = gelu});
  linear(net.last(), at + names.narrow, sizes.width);
  return join(stream, at + "layer_scale2.lambda1");
}

NodeId TransformerBuilder::block(const std::string& at) {
  const BlockNames& names = sizes.names;
  const NodeId input = net.last();
  const double tokens = net.output().h * net.output().w;
  const NodeId x = layer_norm(at + names.first_norm), q = linear(x, at + names.query, sizes.width),
               k = linear(x, at + names.key, sizes.width),
               v = linear(x, at + names.value, sizes.width);
  const auto attend = [heads = sizes.heads](const Call& call) {
    return ops::attention(call.tape, call.inputs[0], call.inputs[1], call.inputs[2], heads);
  };
  node(q, {.description = "attention",
           .forward = attend,
           .more_inputs = {k, v},
           .flops = 4 * tokens * tokens * sizes.width});
  linear(net.last(), at + names.attention_output, sizes.width);
  join(input, at + "layer_scale1.lambda1");
  add_mlp(at);
  net.shortcut(input,
               [s = sizes](const Call& call) { return FusedBlock(s, call).of_all_tokens(); });
  return net.last();
}

void TransformerBuilder::shortcut_to_first_token(NodeId before_block) {
  net.shortcut(before_block,
               [s = sizes](const Call& call) { return FusedBlock(s, call).of_class_token(); });
}

}  // namespace parsimony
