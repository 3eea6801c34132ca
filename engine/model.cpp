#include "engine/model.h"

#include "engine/error.h"

namespace parsimony {
namespace {

constexpr Index alignment = 64;  // values; keeps every tensor fit for vector loads

float truncated_normal(Random random) {
  for (std::uint64_t attempt = 0;; ++attempt) {
    if (const double value = random.normal(attempt); std::abs(value) <= 2)
      return static_cast<float>(value);
  }
}

}  // namespace

Model::Model(Device& device, Network network) : device_(device), network_(std::move(network)) {
  const std::vector<Layer>& layers = network_.layers();
  if (layers.empty()) throw Error("{} has no layers", network_.name());
  Index size = 0;
  const auto place = [&](Index count) {
    return std::exchange(size, size + round_up(count, alignment));
  };
  for (const Layer& layer : layers) offsets_.push_back({place(layer.weight.size()), 0});
  for (std::size_t i = 0; i < layers.size(); ++i) offsets_[i].bias = place(layers[i].weight.n);
  check_tensor_size(size, network_.name() + "'s parameters");

  values_ = Buffer<float>::zeros(device, size);
  gradient_ = Buffer<float>::zeros(device, size);
  const auto view = [&](Shape shape, Index at) {
    return Tensor(device, shape, values_.data() + at, gradient_.data() + at);
  };
  for (std::size_t i = 0; i < layers.size(); ++i) {
    weights_.push_back({view(layers[i].weight, offsets_[i].weight),
                        view({.c = layers[i].weight.n}, offsets_[i].bias)});
  }
}

void Model::initialize(std::uint64_t seed) {
  for (int i = 0; i < network_.layer_count(); ++i) {
    const Layer& layer = network_.layers()[i];
    const Random random = random_for(Purpose::weights, seed).fork(i);
    std::vector<float> weight(layer.weight.size());
    for (std::size_t j = 0; j < weight.size(); ++j)
      weight[j] = layer.deviation * truncated_normal(random.fork(j));
    values_.upload(weight, offsets_[i].weight);
    values_.upload(layer.first_bias, offsets_[i].bias);
  }
}

Tensor Model::forward(Pass& pass, Tensor x) const {
  if (x.shape().with_batch(1) != network_.image()) {
    throw Error("{} takes images of {}, not {}", network_.name(), to_string(network_.image()),
                to_string(x.shape()));
  }
  for (const auto& [weight, bias] : weights_) {
    weight.clear_gradient();
    bias.clear_gradient();
  }
  pass.weights = weights_;
  for (const Network::Stage& stage : network_.stages()) {
    if (!pass.finished) x = stage.forward(pass, x);
  }
  pass.before_dropout = {};
  return x;
}

}  // namespace parsimony
