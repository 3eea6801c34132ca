// The usual composition of the parts in engine/training/: batches, the task's loss, regularisers
// and an optimiser, in one replayed step.
#pragma once

#include "engine/training/batches.h"
#include "engine/training/cluster_regularizer.h"
#include "engine/training/optimizer.h"
#include "engine/training/replayed_step.h"

namespace parsimony {

// The mean loss of this process's share of a batch, from the network's output.
using TaskLoss = std::function<Tensor(Tape&, const Tensor& output, const Batch&)>;

using MakeRegularizer =
    std::function<std::unique_ptr<Regularizer>(const Model&, const TrainingState&)>;

struct TrainingOptions {
  int batch = 100;
  Schedule schedule = {0.01, 0.85, 2000};
  float momentum = 0.9F, weight_decay = 0, decov = 0;
  ClusterOptions cluster = {};
  std::uint64_t seed = 0;
  bool shuffle = true;
  Augmentation augmentation = {};
  bool replay = true;  // false: run every step eagerly
  Update update = Update::momentum;
  TaskLoss loss = {};  // by default cross-entropy, or the squared error of a reconstruction
  std::vector<MakeRegularizer> regularizers = {};  // beside DeCov and clustering
  bool balance = false;                            // draw each class equally often
};

// Means over the steps since the last take_metrics().
struct Metrics {
  struct OfLayer {
    std::string name;
    double penalty;
    int clusters_in_use;  // in the last batch
  };
  struct OfTerm {
    std::string regularizer, layer;
    double loss;  // before its weight
  };

  Index step;
  double learning_rate, task_loss, accuracy, decov;
  double loss;  // with the regularisers, except weight decay
  std::vector<OfLayer> layers;
  std::vector<OfTerm> terms = {};  // of the options' regularisers
};

class Trainer {
 public:
  using State = TrainingState;

  // With `unlabeled`, half of each batch comes from there and feeds only the regularisers.
  Trainer(Model& model, const ImageSet& images, TrainingOptions options,
          const ImageSet* unlabeled = nullptr, Communicator& world = Communicator::solo());
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Queues one step. It does not wait for the device.
  void step();
  Index steps_done() const { return state_.steps_done; }
  // Both wait for the device, and throw, naming the step, if training has diverged.
  void check_divergence() const { state_.check_divergence(); }
  Metrics take_metrics();

  // Whether steps start from the images' frozen values.
  bool starts_frozen() const { return batches_.node() > 0; }
  Model& model() const { return model_; }
  Communicator& world() const { return world_; }
  State& state() { return state_; }
  // DeCov, clustering, and then those of the options.
  Regularizers regularizers() const;
  const ClusterRegularizer& clustering() const {
    return static_cast<const ClusterRegularizer&>(*regularizers_[1]);
  }
  // Null for a layer that is not clustered.
  Clusters* clusters(int layer) const { return clustering().clusters(layer); }

 private:
  // The state's metrics. The regularisers' terms follow in order.
  enum Slot { task_loss, accuracy, first_term };

  void make_regularizers();
  void run_step();
  Tensor task_loss_of(Tape& tape, const Tensor& output, const Batch& batch) const;

  Model& model_;
  Communicator& world_;
  TrainingOptions options_;
  State state_;
  BatchSource batches_;
  std::vector<std::unique_ptr<Regularizer>> regularizers_;
  Optimizer optimizer_;
  ReplayedStep step_;
};

}  // namespace parsimony
