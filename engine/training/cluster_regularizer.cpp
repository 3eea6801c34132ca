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
    : Regularizer("clustering", {}),
      state_(state),
      reseed_every_(options.reseed_every),
      random_(random_for(Purpose::centers, seed)),
      layers_(model.network().layers()),
      clusters_(layers_.size()) {
  const std::vector<float> lambda = lambda_per_layer(model.network(), options);
  for (int i = 0; i < std::ssize(layers_); ++i) {
    terms().push_back(
        {.layer = i, .weight = lambda[i], .logged_at = penalties ? penalties + i : nullptr});
    if (lambda[i] == 0) continue;
    const Rows rows = rows_of(layers_[i].output, options.mode_of(i), layers_[i].dense);
    clusters_[i] =
        std::make_unique<Clusters>(model.device(), rows, batch, lambda[i], options, world);
    if (state.unclaimed.tensors.contains(layers_[i].name + ".centers")) restore(i, state.unclaimed);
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

Tensor ClusterRegularizer::loss_on(Tape& tape, int layer, const Tensor& y) {
  Clusters& clusters = *clusters_[layer];
  if (tape.training() && is_due(clusters))
    clusters.reseed(y, random_.fork(layer).fork(state_.steps_done));
  return clusters.penalty(tape, y);
}

void ClusterRegularizer::save_to(TensorFile& checkpoint) const {
  for (int i = 0; i < std::ssize(layers_); ++i) {
    const Clusters* const of = clusters(i);
    if (!of || !of->seeded()) continue;
    checkpoint.tensors[layers_[i].name + ".centers"] =
        StoredTensor::of(of->centers().download(), {of->k(), of->dim()});
    checkpoint.tensors["state.hits." + layers_[i].name] = StoredTensor::of(of->hits().download());
  }
}

void ClusterRegularizer::restore_from(const TensorFile& checkpoint) {
  for (int i = 0; i < std::ssize(layers_); ++i) {
    if (!clusters(i)) continue;
    const bool stored =
        state_.steps_done > 0 || checkpoint.tensors.contains(layers_[i].name + ".centers");
    stored ? restore(i, checkpoint) : clusters(i)->forget();
  }
}

void ClusterRegularizer::restore(int layer, const TensorFile& checkpoint) const {
  Clusters& to = *clusters_[layer];
  to.set_centers(checkpoint.floats(layers_[layer].name + ".centers", {to.k(), to.dim()}));
  to.hits().upload(checkpoint.tensor("state.hits." + layers_[layer].name, {to.k()}).integers());
}

}  // namespace parsimony
