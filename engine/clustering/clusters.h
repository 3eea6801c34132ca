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
  // This process's part of R. In training the centres move when it is computed; at inference they
  // stay, and assignments are hard. The regulariser is tape.add(penalty(tape, y), lambda()).
  Tensor penalty(Tape& tape, const Tensor& y);
  float lambda() const { return lambda_; }

  bool seeded() const { return seeded_; }
  void set_centers(std::span<const float> values);
  void forget() { seeded_ = false; }  // until the next reseed()
  int k() const { return options_.k; }
  int dim() const { return rows_.dim; }
  int in_use() const { return k() - static_cast<int>(std::ranges::count(counts_.download(), 0)); }
  const Buffer<float>& centers() const { return centers_; }
  const Buffer<int>& counts() const { return counts_; }  // of the last batch
  const Buffer<Index>& hits() const { return hits_; }    // since the last reseeding

 private:
  template <class T>
  Tensor penalty_as(Tape& tape, const Tensor& y);

  Device& device_;
  Communicator& world_;
  ClusterOptions options_;
  int batch_, rows_per_image_;
  Rows rows_;
  float lambda_;
  bool seeded_ = false;
  Buffer<float> centers_;
  Buffer<int> assignments_, counts_;
  Buffer<Index> hits_;
  std::unique_ptr<CenterExchange> exchange_;
};

}  // namespace parsimony
