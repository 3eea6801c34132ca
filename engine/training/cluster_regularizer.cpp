#include "engine/training/cluster_regularizer.h"

namespace parsimony {

std::vector<float> lambda_per_layer(const Network& network, const ClusterOptions& options) {
  const int layers = network.layer_count();
  std::vector<int> usual;
  for (int i = 0; i < (network.task() == Task::reconstruct ? layers - 1 : layers); ++i) {
    if (network.layers()[i].usual) usual.push_back(i);
  }
  const std::vector<float>& given = options.lambda;
  std::vector<float> lambda(layers);
  if (given.size() == 1 || given.size() == usual.size()) {
    for (std::size_t i = 0; i < usual.size(); ++i) lambda[usual[i]] = given[i % given.size()];
  } else if (given.size() == lambda.size()) {
    lambda = given;
  } else {
    throw Error("lambda has {} values, and {} takes one, or one for each of {} layers",
                given.size(), network.name(), usual.size());
  }
  for (int i = 0; i < layers; ++i) {
    if (options.mode_of(i) == ClusterMode::none) lambda[i] = 0;
  }
  return lambda;
}

ClusterOptions clustering_of(const Network& network, const std::vector<ClusteredLayer>& layers,
                             ClusterOptions options) {
  options.lambda.assign(network.layer_count(), 0);
  options.layer_modes.assign(network.layer_count(), ClusterMode::none);
  for (const ClusteredLayer& layer : layers) {
    options.lambda[network.find_layer(layer.name)] = layer.lambda;
    options.layer_modes[network.find_layer(layer.name)] = layer.mode;
  }
  return options;
}

ClusterRegularizer::ClusterRegularizer(const Model& model, const TrainingState& state, int batch,
                                       const ClusterOptions& options, std::uint64_t seed,
                                       float* penalties, Communicator& world)
    : state_(state),
      reseed_every_(options.reseed_every),
      random_(random_for(Purpose::centers, seed)),
      lambda_(lambda_per_layer(model.network(), options)),
      own_penalties_(model.device(), penalties ? 0 : std::ssize(lambda_)),
      penalties_(penalties ? penalties : own_penalties_.data()) {
  for (std::size_t i = 0; i < lambda_.size(); ++i) {
    const Layer& layer = model.network().layers()[i];
    const Rows rows = rows_of(layer.output, options.mode_of(i), layer.dense);
    clusters_.push_back(lambda_[i] == 0 ? nullptr
                                        : std::make_unique<Clusters>(model.device(), rows, batch,
                                                                     lambda_[i], options, world));
  }
}

bool ClusterRegularizer::is_due(const Clusters& clusters) const {
  const Index done = state_.steps_done;
  return !clusters.seeded() || (reseed_every_ > 0 && done > 0 && done % reseed_every_ == 0);
}

bool ClusterRegularizer::reseeds() const {
  return std::ranges::any_of(clusters_,
                             [&](const auto& clusters) { return clusters && is_due(*clusters); });
}

void ClusterRegularizer::attach(Tape& tape, int layer, const Tensor& y,
                                std::optional<ClusterLoss>* for_pool) {
  Clusters& clusters = *clusters_[layer];
  if (tape.training() && is_due(clusters))
    clusters.reseed(y, random_.fork(layer).fork(state_.steps_done));
  clusters.regularize(tape, y, penalties_ + layer, for_pool);
}

}  // namespace parsimony
