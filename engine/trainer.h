// SGD with momentum on the task's loss plus the regularisers.
//
// Everything that changes from step to step lives on the device, so an ordinary step is recorded
// once and then replayed: as a CUDA graph, or as a list of CPU kernels.
#pragma once

#include "engine/clusters.h"
#include "engine/image_set.h"
#include "engine/model.h"

namespace parsimony {

struct TrainingOptions {
  int batch = 100;
  Schedule schedule = {0.01, 0.85, 2000};
  float momentum = 0.9F, weight_decay = 0, decov = 0;
  ClusterOptions cluster = {};
  std::uint64_t seed = 0;
  bool shuffle = true;
  Augmentation augmentation = {};
  bool replay = true;  // false: run every step eagerly
};

// Means over the steps since the last take_metrics().
struct Metrics {
  struct OfLayer {
    std::string name;
    double penalty;
    int clusters_in_use;  // in the last batch
  };

  Index step;
  double learning_rate, task_loss, accuracy, decov;
  double loss;  // with the regularisers, except weight decay
  std::vector<OfLayer> layers;
};

// Each layer's lambda. One value covers all layers, except a reconstruction's output.
std::vector<float> lambda_per_layer(const Network& network, const ClusterOptions& options);

class Trainer {
 public:
  // What a checkpoint needs besides the model and the clusters.
  struct State {
    Buffer<float> velocity;
    Buffer<Index> step, diverged_at;
    Buffer<double> totals;
    Index steps_done = 0, steps_in_totals = 0;
  };

  // With `unlabeled`, half of each batch comes from there and feeds only the regularisers.
  Trainer(Model& model, const ImageSet& images, TrainingOptions options,
          const ImageSet* unlabeled = nullptr, Team& team = Team::solo());
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Queues one step. It does not wait for the device.
  void step();
  Index steps_done() const { return state_.steps_done; }
  // Both wait for the device, and throw, naming the step, if training has diverged.
  void check_divergence() const;
  Metrics take_metrics();

  Model& model() const { return model_; }
  Team& team() const { return team_; }
  State& state() { return state_; }
  // Null for a layer that is not clustered.
  Clusters* clusters(int layer) const { return clusters_[layer].get(); }

 private:
  enum Slot { task_loss, accuracy, decov, first_penalty };

  int labeled_per_batch() const { return unlabeled_ ? (options_.batch + 1) / 2 : options_.batch; }
  bool reseed_is_due() const;
  bool needs_seeding() const;
  Tensor next_batch();
  void compute_gradient();
  void run_step();

  Model& model_;
  Device& device_;
  const ImageSet& images_;
  const ImageSet* unlabeled_;
  Team& team_;
  TrainingOptions options_;
  std::vector<float> lambda_;
  std::vector<std::unique_ptr<Clusters>> clusters_;
  State state_;
  Buffer<int> labels_;
  Buffer<float> metrics_;
  bool warm_ = false;
  Backend::Work replay_;
};

}  // namespace parsimony
