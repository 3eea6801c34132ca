// One layer's clustering regulariser, and what it keeps from step to step.
#pragma once

#include "engine/distributed/center_exchange.h"
#include "engine/tape.h"

namespace parsimony {

enum class ClusterMode { none, sample, spatial, channel };

// How a mode sees a layer's output. A dense layer's rows are always its samples.
Rows rows_of(const Shape& output, ClusterMode mode, bool dense = false);

struct ClusterOptions {
  ClusterMode mode = ClusterMode::none;
  int k = 100;
  // One for all layers, or one per layer; 0 leaves a layer alone.
  std::vector<float> lambda = {0.1F};
  float alpha = 0.9F;
  EmptyRule empty = EmptyRule::keep;
  Index reseed_every = -1;                    // 0: never; -1: each of a Trainer's epochs
  float temperature = 0;                      // above 0: soft assignments
  int unroll = 0;                             // k-means steps that the gradient flows through
  std::vector<ClusterMode> layer_modes = {};  // for the first layers, instead of `mode`

  ClusterMode mode_of(std::size_t layer) const {
    return layer < layer_modes.size() ? layer_modes[layer] : mode;
  }
  bool relaxed() const { return temperature > 0 || unroll > 0; }
};

class Clusters {
 public:
  // A centre with fewer rows than this between two reseedings has drifted.
  static constexpr Index min_hits = 10;

  // `image_rows` are the rows of one image, and `batch` counts all the processes' images.
  Clusters(Device& device, Rows image_rows, int batch, float lambda, const ClusterOptions& options,
           Communicator& world = Communicator::solo());

  // Draws all the centres from y the first time, and afterwards the drifted ones.
  void reseed(const Tensor& y, Random random);
  // Adds lambda * R to the tape's objective, and moves the centres when the tape runs backward.
  // *penalty gets this process's part of R.
  // See Regularizer for `for_pool`. At inference the centres stay, and assignments are hard.
  void regularize(Tape& tape, const Tensor& y, float* penalty,
                  std::optional<ClusterLoss>* for_pool = nullptr);
  // lambda * R as a tensor. In training the centres move at once.
  Tensor loss(Tape& tape, const Tensor& y);

  bool seeded() const { return seeded_; }
  void set_centers(std::span<const float> values);
  int k() const { return options_.k; }
  int dim() const { return rows_.dim; }
  const Buffer<float>& centers() const { return centers_; }
  const Buffer<int>& counts() const { return counts_; }  // of the last batch
  const Buffer<Index>& hits() const { return hits_; }    // since the last reseeding

 private:
  Device& device_;
  Communicator& world_;
  ClusterOptions options_;
  int batch_, rows_per_image_;
  Rows rows_;
  float lambda_, scale_;
  bool seeded_ = false;
  Buffer<float> centers_;
  Buffer<int> assignments_, counts_;
  Buffer<Index> hits_;
  std::unique_ptr<CenterExchange> exchange_;
};

}  // namespace parsimony
