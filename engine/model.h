// A network with its parameters on a device. They share one buffer, weights first and then
// biases, so that the optimiser is one launch and the gradient one message between processes.
#pragma once

#include "engine/network.h"

namespace parsimony {

class Model {
 public:
  // Where a layer's parameters start in values(), or in any buffer of that layout.
  struct Offsets {
    Index weight, bias;
  };

  // The parameters are zero until initialize() or load_weights().
  Model(Device& device, Network network);

  void initialize(std::uint64_t seed);
  Tensor forward(Pass& pass, Tensor x) const;

  Device& device() const { return device_; }
  const Network& network() const { return network_; }
  const Buffer<float>& values() const { return values_; }
  const Buffer<float>& gradient() const { return gradient_; }
  const Offsets& offsets(int layer) const { return offsets_[layer]; }
  Index weight_count() const { return offsets_.front().bias; }

 private:
  Device& device_;
  Network network_;
  std::vector<Offsets> offsets_;
  Buffer<float> values_, gradient_;
  std::vector<Pass::Weights> weights_;
};

// The generators that a run's seed gives, one per purpose.
enum class Purpose { weights, batches, dropout, centers };
inline Random random_for(Purpose purpose, std::uint64_t seed) {
  return Random{seed}.fork(static_cast<int>(purpose));
}

}  // namespace parsimony
