// The paper's regulariser on a network's layers: their centres, and when those are drawn again.
#pragma once

#include "engine/clustering/clusters.h"
#include "engine/training/state.h"

namespace parsimony {

// Each layer's lambda. One value covers the usual layers, except a reconstruction's output.
std::vector<float> lambda_per_layer(const Network& network, const ClusterOptions& options);

// `options`, for the named layers and no others.
struct ClusteredLayer {
  std::string name;
  ClusterMode mode;
  float lambda;
};
ClusterOptions clustering_of(const Network& network, const std::vector<ClusteredLayer>& layers,
                             ClusterOptions options = {});

class ClusterRegularizer final : public Regularizer {
 public:
  // Layer i's penalty R goes to penalties[i], on the device, if that is given.
  ClusterRegularizer(const Model& model, const TrainingState& state, int batch,
                     const ClusterOptions& options, std::uint64_t seed = 0,
                     float* penalties = nullptr, Communicator& world = Communicator::solo());

  Tensor loss_on(Tape& tape, int layer, const Tensor& y) override;
  bool takes_bf16() const override { return true; }
  bool needs_host_now() const override { return reseeds(); }
  void save_to(TensorFile& checkpoint) const override;
  void restore_from(const TensorFile& checkpoint) override;
  // Whether the next step draws centres.
  bool reseeds() const;

  // Null for a layer that is not clustered.
  Clusters* clusters(int layer) const { return clusters_[layer].get(); }
  float lambda(int layer) const { return clusters(layer) ? clusters(layer)->lambda() : 0; }

 private:
  bool is_due(const Clusters& clusters) const;
  void restore(int layer, const TensorFile& checkpoint) const;

  const TrainingState& state_;
  Index reseed_every_;
  Random random_;
  std::vector<Layer> layers_;
  std::vector<std::unique_ptr<Clusters>> clusters_;
};

}  // namespace parsimony
