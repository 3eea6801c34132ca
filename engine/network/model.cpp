#include "engine/network/model.h"

#include "engine/network/fusion.h"

namespace parsimony {
namespace {

float truncated_normal(Random random) {
  for (std::uint64_t attempt = 0;; ++attempt) {
    if (const double value = random.normal(attempt); std::abs(value) <= 2)
      return static_cast<float>(value);
  }
}

int observed_node(const Layer& layer, const Pass& pass) {
  return pass.tape.training() ? layer.node_in_training : layer.node;
}

std::vector<int> wanted_nodes(const Network& network, const Pass& pass) {
  std::vector<int> wanted;
  for (int i = 0; i < network.layer_count(); ++i) {
    if (pass.wants(i) || std::ranges::any_of(pass.regularizers,
                                             [&](const Regularizer* one) { return one->wants(i); }))
      wanted.push_back(observed_node(network.layers()[i], pass));
  }
  return wanted;
}

// An observer may change what it sees, so its float32 copy takes the place of y.
void show(const Network& network, Pass& pass, int node, Tensor& y) {
  for (int i = 0; i < network.layer_count(); ++i) {
    if (observed_node(network.layers()[i], pass) != node) continue;
    if (pass.wants(i) && !pass.finished)
      pass.observe(i, y = ops::cast(pass.tape, y, Element::fp32));
    for (Regularizer* regularizer : pass.regularizers) {
      if (regularizer->wants(i)) regularizer->add_terms(pass.tape, i, y);
    }
  }
}

}  // namespace

Model::Model(Device& device, Network network) : device_(device), network_(std::move(network)) {
  const std::vector<Parameter>& all = network_.parameters();
  if (all.empty()) throw Error("{} has no layers", network_.name());
  std::vector<Index> offsets(all.size());
  Index size = 0;
  for (const auto role :
       {Parameter::Role::weight, Parameter::Role::bias, Parameter::Role::buffer}) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].role == role)
        offsets[i] = std::exchange(size, size + round_up(all[i].shape.size(), alignment));
    }
    if (role == Parameter::Role::weight) weight_count_ = size;
  }
  check_tensor_size(size, network_.name() + "'s parameters");

  values_ = Buffer<float>::zeros(device, size);
  gradient_ = Buffer<float>::zeros(device, size);
  for (std::size_t i = 0; i < all.size(); ++i) {
    parameters_
        .emplace_back(device, all[i].shape, values_.data() + offsets[i],
                      gradient_.data() + offsets[i])
        .freeze(all[i].role == Parameter::Role::buffer);
  }
}

void Model::initialize(std::uint64_t seed, const std::function<bool(const Parameter&)>& is_given) {
  int stream = 0;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = network_.parameters()[i];
    const bool drawn = parameter.role == Parameter::Role::weight || parameter.deviation != 0;
    const Random random = random_for(Purpose::weights, seed).fork(drawn ? stream++ : 0);
    if (is_given && is_given(parameter)) continue;
    std::vector<float> values = parameter.start;
    values.resize(parameter.shape.size(), parameter.start[0]);
    for (std::size_t j = 0; drawn && j < values.size(); ++j)
      values[j] += parameter.deviation * truncated_normal(random.fork(j));
    values_.upload(values, offset_of(parameters_[i]));
  }
}

const Tensor& Model::parameter(std::string_view name) const {
  const std::vector<Parameter>& all = network_.parameters();
  const auto found = std::ranges::find(all, name, &Parameter::name);
  if (found == all.end()) throw Error("{} has no parameter '{}'", network_.name(), name);
  return parameters_[found - all.begin()];
}

Index Model::offset_of(const Tensor& parameter) const {
  if (!lenders_.empty())
    throw Error("{} reads its frozen weights from their file, and is for inference alone",
                network_.name());
  return parameter.data() - values_.data();
}

void Model::borrow(int parameter, const float* values, std::shared_ptr<const void> owner) {
  Tensor& own = parameters_.at(parameter);
  own = Tensor(device_, own.shape(), const_cast<float*>(values), nullptr);
  own.freeze();
  lenders_.push_back(std::move(owner));
}

void Model::freeze_through(int layer) const {
  for (int node = 0; node <= network_.layers().at(layer).node; ++node) {
    for (const int i : network_.nodes()[node].parameters) parameters_[i].freeze();
  }
}

int Model::last_frozen_node(int most) const {
  using enum Node::Kind;
  const std::vector<Node>& nodes = network_.nodes();
  const auto varies = [&](const Node& node) {
    return node.kind == dropout || node.kind == custom ||
           std::ranges::any_of(node.parameters, [&](int i) { return !parameters_[i].frozen(); });
  };
  int node = static_cast<int>(std::find_if(nodes.begin(), nodes.end(), varies) - nodes.begin()) - 1;
  for (node = std::min({node, most, network_.last().index}); network_.is_bypassed(node);) --node;
  return node;
}

bool Model::is_in_bytes(const Shortcut& shortcut) const {
  return may_use_bytes_ && std::ranges::all_of(shortcut.parameters, [&](int i) {
           return network_.parameters()[i].role != Parameter::Role::weight ||
                  parameters_[i].frozen();
         });
}

bool Model::uses_bytes() const {
  return std::ranges::any_of(network_.shortcuts(), std::bind_front(&Model::is_in_bytes, this));
}

int Model::last_without_gradient(const Pass& pass, const Tensor& x) const {
  if (!pass.tape.training()) return INT32_MAX;
  return x.needs_gradient() ? 0 : last_frozen_node();
}

void Model::clear_gradients() const {
  for (const Tensor& parameter : parameters_) parameter.clear_gradient();
}

Tensor Model::forward(Pass& pass, Tensor x) const {
  clear_gradients();
  return (*this)(pass, std::move(x));
}

Tensor Model::operator()(Pass& pass, Tensor x) const {
  const int batch = x.shape().n;
  const int first = pass.first_node, last = pass.last_node.value_or(network_.last().index);
  if (const Shape& expected = network_.nodes().at(first).output;
      x.shape().with_batch(1) != expected) {
    throw Error("{} takes images of {}, not {}", network_.name(), to_string(expected),
                to_string(x.shape()));
  }
  std::vector<Tensor> values(network_.nodes().size());
  values[first] = x;
  show(network_, pass, first, values[first]);
  const bool in_bf16 = device_.backend().precision() == Precision::bf16;
  const int gradient_free = in_bf16 ? 0 : last_without_gradient(pass, x);
  for (const FusedNode& fused :
       fuse(network_, wanted_nodes(network_, pass), first, last, gradient_free)) {
    if (pass.finished) break;
    const Node& node = network_.nodes()[fused.node];
    Call call{.pass = pass, .tape = pass.tape, .inputs = {}, .parameters = {}, .relu = fused.relu};
    const Element element = in_bf16 && node.takes_bf16 ? Element::bf16 : Element::fp32;
    for (const int input : fused.inputs)
      call.inputs.push_back(ops::cast(pass.tape, values[input], element));
    const Shortcut* const shortcut = fused.shortcut;
    for (const int i : shortcut ? shortcut->parameters : node.parameters)
      call.parameters.push_back(parameters_[i]);
    call.in_bytes = shortcut && is_in_bytes(*shortcut);

    x = (shortcut ? shortcut->forward : node.forward)(call);
    if (x.shape() != node.output.with_batch(batch)) {
      throw Error("{} gave {}, and was said to give {}", node.description, to_string(x.shape()),
                  to_string(node.output.with_batch(batch)));
    }
    show(network_, pass, fused.result, x);
    values[fused.result] = x;
    for (const int value : fused.last_reads) values[value] = {};
  }
  return ops::cast(pass.tape, pass.finished ? x : values[last], Element::fp32);
}

}  // namespace parsimony
