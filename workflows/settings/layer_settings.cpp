#include "workflows/settings/layer_settings.h"

#include "models/registry.h"

namespace parsimony {
namespace {

template <class T>
struct Given {
  std::vector<T> plain = {};
  std::map<int, T> named = {};

  void add(const Network& network, const char* flag, const std::string& name, T value) {
    if (name.empty()) {
      plain.push_back(value);
    } else if (!named.emplace(layer_called(network, name, flag), value).second) {
      throw UsageError("{} names {} twice", flag, name);
    }
    if (!named.empty() && plain.size() > 1)
      throw UsageError("{} takes at most one plain value beside named ones", flag);
  }
};

std::vector<ClusterMode> modes_by_position(const Network& network,
                                           const std::vector<ClusterMode>& given) {
  const std::size_t layers = network.layer_count(),
                    usual = std::ranges::count(network.layers(), true, &Layer::usual);
  if (given.size() == layers) return given;
  if (given.size() > 1 && given.size() != usual)
    throw UsageError("--cluster has {} modes, and {} takes one, or one for each of {} layers",
                     given.size(), network.name(), usual);
  std::vector modes(layers, given.size() == 1 ? given[0] : ClusterMode::none);
  for (std::size_t i = 0, next = 0; given.size() > 1 && i < layers; ++i) {
    if (network.layers()[i].usual) modes[i] = given[next++];
  }
  return modes;
}

}  // namespace

Network make_network(const Settings& settings, const Shape& image, int classes,
                     std::span<const float> mean) {
  const ModelSpec& spec = find_model(settings.model.name);
  const std::vector<float> black(image.size());
  Network network =
      spec.build({image, classes, static_cast<float>(settings.regularizers.dropout),
                  static_cast<float>(settings.model.conv_std), mean.empty() ? black : mean,
                  settings.model.head == TransformerHead::mean});
  if (network.layers().empty() || network.task() != spec.task)
    throw Error("{} needs a layer, and the task that it was registered with", spec.name);
  return network;
}

std::vector<bool> frozen_parameters(const Network& network, const ModelSettings& model) {
  std::vector<bool> frozen(network.parameters().size());
  if (model.freeze.empty()) return frozen;
  const int last = network.layers()[layer_called(network, model.freeze, "--freeze")].node;
  for (const Node& node : std::span(network.nodes()).first(last + 1)) {
    for (const int i : node.parameters) frozen[i] = true;
  }
  return frozen;
}

int layer_called(const Network& network, const std::string& name, const char* flag) try {
  const bool is_named = std::ranges::count(network.layers(), name, &Layer::name) > 0;
  return name == "features" && !is_named ? network.feature_layer() : network.find_layer(name);
} catch (const Error& error) {
  throw UsageError("{}: {}", flag, error.what());
}

ClusterOptions cluster_options(const Settings& s, const Network& network) {
  Given<ClusterMode> modes;
  Given<float> lambda;
  for (const auto& [mode, layer] : s.clustering.modes) modes.add(network, "--cluster", layer, mode);
  for (const auto& [value, layer] : s.clustering.lambda)
    lambda.add(network, "--lambda", layer, static_cast<float>(value));

  ClusterOptions options{.mode = ClusterMode::sample,
                         .k = s.clustering.k,
                         .lambda = lambda.plain.empty() ? std::vector{0.0F} : lambda.plain,
                         .alpha = static_cast<float>(s.clustering.alpha),
                         .empty = s.clustering.empty,
                         .reseed_every = s.clustering.reseed_every,
                         .temperature = static_cast<float>(s.clustering.temperature),
                         .unroll = s.clustering.unroll};
  try {
    options.lambda = lambda_per_layer(network, options);
  } catch (const Error& error) {
    throw UsageError("--{}", error.what());
  }
  options.layer_modes = modes_by_position(network, modes.plain);
  for (const auto& [layer, mode] : modes.named) {
    options.layer_modes[layer] = mode;
    if (lambda.plain.size() == 1) options.lambda[layer] = lambda.plain[0];
    if (lambda.plain.empty() && !lambda.named.contains(layer) && mode != ClusterMode::none)
      throw UsageError("--cluster names {}, and --lambda has no value for it",
                       network.layers()[layer].name);
  }
  for (const auto& [layer, value] : lambda.named) {
    options.lambda[layer] = value;
    if (value > 0 && options.layer_modes[layer] == ClusterMode::none && s.clustering.has_modes() &&
        !modes.named.contains(layer))
      throw UsageError("--lambda names {}, and --cluster has no mode for it",
                       network.layers()[layer].name);
  }
  return options;
}

}  // namespace parsimony
