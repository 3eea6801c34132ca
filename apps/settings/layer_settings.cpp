#include "apps/settings/layer_settings.h"

namespace parsimony {
namespace {

constexpr std::array mode_names = {"none", "sample", "spatial", "channel"};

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

ClusterMode cluster_mode(const std::string& name) {
  return static_cast<ClusterMode>(std::ranges::find(mode_names, name) - mode_names.begin());
}

const char* mode_name(ClusterMode mode) { return mode_names.at(static_cast<int>(mode)); }

int layer_called(const Network& network, const std::string& name, const char* flag) try {
  const bool is_named = std::ranges::count(network.layers(), name, &Layer::name) > 0;
  return name == "features" && !is_named ? network.feature_layer() : network.find_layer(name);
} catch (const Error& error) {
  throw UsageError("{}: {}", flag, error.what());
}

ClusterOptions cluster_options(const Settings& s, const Network& network) {
  Given<ClusterMode> modes;
  Given<float> lambda;
  for (const std::string& item : comma_separated(s.cluster))
    modes.add(network, "--cluster", name_and_value(item).first,
              cluster_mode(name_and_value(item).second));
  for (std::size_t i = 0; i < s.lambda.values.size(); ++i)
    lambda.add(network, "--lambda", s.lambda.names[i], static_cast<float>(s.lambda.values[i]));

  ClusterOptions options{.mode = ClusterMode::sample,
                         .k = static_cast<int>(s.clusters),
                         .lambda = lambda.plain.empty() ? std::vector{0.0F} : lambda.plain,
                         .alpha = static_cast<float>(s.alpha),
                         .empty = s.empty == "shrink" ? EmptyRule::shrink : EmptyRule::keep,
                         .reseed_every = s.reseed_every,
                         .temperature = static_cast<float>(s.temperature),
                         .unroll = static_cast<int>(s.unroll)};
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
    if (value > 0 && options.layer_modes[layer] == ClusterMode::none && s.cluster != "none" &&
        !modes.named.contains(layer))
      throw UsageError("--lambda names {}, and --cluster has no mode for it",
                       network.layers()[layer].name);
  }
  return options;
}

}  // namespace parsimony
