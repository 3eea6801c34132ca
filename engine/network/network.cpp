#include "engine/network/network.h"

#include <algorithm>

#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"

namespace parsimony {

using Kind = Node::Kind;

Network::Network(std::string name, Shape image, Task task)
    : name_(std::move(name)),
      task_(task),
      nodes_{{Kind::input, "input", {}, image.with_batch(1), {}}} {}

int Network::index_of(NodeId node) const {
  if (node.index < 0 || node.index >= std::ssize(nodes_))
    throw Error("{} has no node {}", name_, node.index);
  return node.index;
}

Network& Network::from(NodeId node) {
  last_ = index_of(node);
  return *this;
}

Node Network::next(Kind kind, std::string description) const {
  return {kind, std::move(description), {last_}, output(), nodes_[last_].field};
}

void Network::add_parameters(Node& node, std::vector<Parameter> parameters) {
  for (Parameter& parameter : parameters) {
    if (std::ranges::count(parameters_, parameter.name, &Parameter::name) > 0)
      throw Error("{} has two layers called {}", name_,
                  parameter.name.substr(0, parameter.name.rfind('.')));
    check_tensor_size(1.0 * parameter.shape.n * parameter.shape.image_size(), parameter.name);
    if (parameter.start.size() != 1 && std::ssize(parameter.start) != parameter.shape.size())
      throw Error("{} cannot start at {} values", parameter.name, parameter.start.size());
    node.parameters.push_back(static_cast<int>(parameters_.size()));
    parameters_.push_back(std::move(parameter));
  }
}

Network& Network::append(Node node, std::function<Tensor(const Call&)> forward,
                         std::vector<Parameter> parameters) {
  check_tensor_size(node.output.image_size(), node.description + "'s output for one image");
  add_parameters(node, std::move(parameters));
  if (node.kind != Kind::pool || nodes_[last_].kind != Kind::relu) ++dropout_stream_;
  node.forward = std::move(forward);
  last_ = static_cast<int>(nodes_.size());
  nodes_.push_back(std::move(node));
  return *this;
}

Network& Network::named(const std::string& name) {
  if (std::ranges::count(layers_, name, &Layer::name) > 0)
    throw Error("{} has two layers called {}", name_, name);
  layers_.push_back({.name = name,
                     .dense = output().h * output().w == 1,
                     .weight = {.n = 0},
                     .output = output(),
                     .field = nodes_[last_].field,
                     .deviation = 0,
                     .first_bias = {},
                     .node = last_,
                     .node_in_training = last_});
  return *this;
}

Network& Network::name_weighted(const std::string& name, bool dense) {
  const std::vector<int>& own = nodes_[last_].parameters;
  Layer& layer = named(name).layers_.back();
  layer.dense = dense;
  layer.usual = true;
  layer.weight = parameters_[own[0]].shape;
  layer.deviation = parameters_[own[0]].deviation;
  if (own.size() > 1) layer.first_bias.assign(layer.weight.n, parameters_[own[1]].start[0]);
  return *this;
}

static Parameter drawn_weight(const std::string& layer, Shape shape, Parameter::Layout layout,
                              float deviation) {
  return {.name = layer + ".weight",
          .shape = shape,
          .role = Parameter::Role::weight,
          .layout = layout,
          .deviation = deviation};
}

Network& Network::conv(const std::string& name, const ConvLayer& options) {
  const ops::ConvGeometry geometry{options.stride, options.pad, options.groups};
  const Shape weight{options.filters, options.kernel, options.kernel,
                     output().c / std::max(options.groups, 1)};
  const ConvShape s = ops::conv_shape(output(), weight, geometry);
  Node node = next(Kind::other, fmt::format("conv {0} x {0}", s.kernel));
  if (s.stride > 1) node.description += fmt::format(", stride {}", s.stride);
  if (s.groups > 1) node.description += fmt::format(", {} groups", s.groups);
  node.output = {1, s.out_height(), s.out_width(), s.filters};
  node.field = node.field.then(s.kernel, s.stride, s.pad);
  std::vector own = {drawn_weight(name, weight, Parameter::Layout::filters, options.deviation)};
  if (options.has_bias)
    own.push_back({.name = name + ".bias", .shape = {.c = s.filters}, .start = {options.bias}});
  const auto forward = [geometry](const Call& call) {
    return ops::conv(call.tape, call.inputs[0], call.parameters[0],
                     call.parameters.size() > 1 ? call.parameters[1] : Tensor(), geometry);
  };
  return append(node, forward, own).name_weighted(name, false);
}

Network& Network::dense(const std::string& name, const DenseLayer& options) {
  if (options.units < 1) throw Error("{} has {} units", name, options.units);
  const int input = last_;
  Node node = next(Kind::other, "dense");
  node.output = {.c = options.units};
  node.field = {.size = std::max(image().h, image().w)};
  const auto forward = [](const Call& call) {
    return ops::dense(call.tape, call.inputs[0], call.parameters[0], call.parameters[1]);
  };
  const Parameter weight = drawn_weight(name, output().with_batch(options.units),
                                        Parameter::Layout::matrix, options.deviation),
                  bias{.name = name + ".bias", .shape = node.output, .start = {options.bias}};
  append(node, forward, {weight, bias}).name_weighted(name, true);
  if (options.observe_without_dropout && nodes_[input].kind == Kind::dropout) {
    Node second_path = nodes_.back();
    second_path.inputs = nodes_[input].inputs;
    layers_.back().node_in_training = static_cast<int>(nodes_.size());
    nodes_.push_back(second_path);
  }
  return *this;
}

Network& Network::batch_norm(const std::string& name) {
  const auto per_channel = [&](const char* part, Parameter::Role role, float start) {
    return Parameter{
        .name = name + part, .shape = {.c = output().c}, .role = role, .start = {start}};
  };
  const auto forward = [](const Call& call) {
    const std::vector<Tensor>& p = call.parameters;
    return ops::batch_norm(call.tape, call.inputs[0], {p[0], p[1], p[2], p[3]},
                           {call.inputs.size() > 1 ? call.inputs[1] : Tensor(), call.relu},
                           *call.pass.world);
  };
  using enum Parameter::Role;
  return append(next(Kind::batch_norm, "batch norm"), forward,
                {per_channel(".weight", bias, 1), per_channel(".bias", bias, 0),
                 per_channel(".running_mean", buffer, 0), per_channel(".running_var", buffer, 1)})
      .named(name);
}

Network& Network::activate(Activation function, const char* description) {
  return append(
      next(function == Activation::relu ? Kind::relu : Kind::other, description),
      [function](const Call& call) { return ops::activate(call.tape, call.inputs[0], function); });
}

Network& Network::pool(ops::PoolGeometry geometry) {
  const PoolShape s = ops::pool_shape(output(), geometry);
  Node node = next(Kind::pool, fmt::format("{0} pool {1} x {1}",
                                           s.kind == Pooling::max ? "max" : "average", s.window));
  node.output = {1, s.out_height(), s.out_width(), s.channels};
  node.field = node.field.then(s.window, s.stride, s.pad);
  return append(node, [geometry](const Call& call) {
    ops::PoolGeometry fused = geometry;
    fused.relu = geometry.relu || call.relu;
    return ops::pool(call.tape, call.inputs[0], fused);
  });
}

Network& Network::global_average_pool() {
  Node node = next(Kind::mean, "global average pool");
  node.output = {.c = output().c};
  node.field = {.size = std::max(image().h, image().w)};
  return append(
      node, [](const Call& call) { return ops::global_average_pool(call.tape, call.inputs[0]); });
}

Network& Network::lrn() {
  return append(next(Kind::lrn, "LRN"), [](const Call& call) {
    return (call.relu ? ops::relu_lrn : ops::lrn)(call.tape, call.inputs[0]);
  });
}

Network& Network::dropout(float probability) {
  if (probability == 0) return *this;
  return append(next(Kind::dropout, fmt::format("dropout {}", probability)),
                [probability, stream = dropout_stream_](const Call& call) {
                  const ops::DropoutKey& key = call.pass.noise;
                  return ops::dropout(call.tape, call.inputs[0], probability,
                                      {key.random.fork(stream), key.step, key.first_image});
                });
}

Network& Network::add(NodeId other) {
  const Node& second = nodes_[index_of(other)];
  if (second.output != output())
    throw Error("add: {} is not like {}", to_string(second.output), to_string(output()));
  Node node = next(Kind::add, "add");
  node.inputs.push_back(other.index);
  node.field = std::ranges::max(node.field, second.field, {}, &ReceptiveField::size);
  return append(
      node, [](const Call& call) { return ops::add(call.tape, call.inputs[0], call.inputs[1]); });
}

Network& Network::apply(CustomNode custom) {
  Node node = next(custom.repeatable ? Kind::other : Kind::custom, std::move(custom.description));
  for (const NodeId input : custom.more_inputs) node.inputs.push_back(index_of(input));
  node.output = custom.output.value_or(output()).with_batch(1);
  node.takes_bf16 = custom.takes_bf16;
  if (custom.optional_input) node.optional_input = index_of(*custom.optional_input);
  node.field = custom.field.value_or(node.field);
  node.flops = custom.flops;
  return append(node, std::move(custom.forward), std::move(custom.parameters));
}

Network& Network::redefine(NodeId id, CustomNode custom) {
  Node& node = nodes_[index_of(id)];
  node.description = std::move(custom.description);
  node.forward = std::move(custom.forward);
  node.takes_bf16 = custom.takes_bf16;
  add_parameters(node, std::move(custom.parameters));
  std::erase_if(shortcuts_,
                [&](const Shortcut& one) { return one.from < id.index && id.index <= one.to; });
  return *this;
}

Network& Network::shortcut(NodeId from, std::function<Tensor(const Call&)> forward) {
  Shortcut& added = shortcuts_.emplace_back(Shortcut{index_of(from), last_, std::move(forward)});
  for (int node = added.from + 1; node <= added.to; ++node)
    std::ranges::copy(nodes_[node].parameters, std::back_inserter(added.parameters));
  return *this;
}

Network& Network::start_bias_at(std::vector<float> values) {
  if (layers_.empty() || values.empty() || values.size() != layers_.back().first_bias.size())
    throw Error("{} first biases do not suit the last layer", values.size());
  parameters_[nodes_[layers_.back().node].parameters[1]].start = values;
  layers_.back().first_bias = std::move(values);
  return *this;
}

Network& Network::mark_features() {
  feature_layer_ = layer_count() - 1;
  return *this;
}

Network& Network::usually_cluster(const std::vector<std::string>& names) {
  for (Layer& layer : layers_) layer.usual = false;
  for (const std::string& name : names) layers_[find_layer(name)].usual = true;
  return *this;
}

int Network::find_layer(std::string_view name) const {
  std::string names;
  for (int i = 0; i < layer_count(); ++i) {
    if (layers_[i].name == name) return i;
    names += (i > 0 ? ", " : "") + layers_[i].name;
  }
  throw Error("{} has no layer '{}'; its layers are {}", name_, name, names);
}

bool Network::is_bypassed(int node) const {
  return std::any_of(nodes_.begin() + node + 1, nodes_.end(),
                     [&](const Node& later) { return std::ranges::min(later.inputs) < node; });
}

Index Network::parameter_count() const {
  Index count = 0;
  for (const Parameter& parameter : parameters_) count += parameter.trained_values();
  return count;
}

double Network::forward_flops() const {
  double flops = 0;
  for (const Node& node : nodes_) flops += node.flops;
  for (const Layer& layer : layers_)
    flops += 2.0 * layer.weight.size() * layer.output.h * layer.output.w;
  return flops;
}

}  // namespace parsimony
