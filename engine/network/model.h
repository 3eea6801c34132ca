// A network with its parameters on a device. They share one buffer, weights first, then biases,
// then buffers, so that the optimiser is one launch and the gradient one message between processes.
#pragma once

#include "engine/network/network.h"

namespace parsimony {

class Model {
 public:
  // The parameters are zero until initialize() or load_weights().
  Model(Device& device, Network network);

  // `is_given` names parameters that are about to be loaded, and so need no draws.
  void initialize(std::uint64_t seed, const std::function<bool(const Parameter&)>& is_given = {});
  // A backward pass adds to the parameters' gradients, until the optimiser has used them.
  // The result is float32, and so is what observers see, whatever the device's precision.
  Tensor operator()(Pass& pass, Tensor x) const;
  // The same, after dropping the gradients so far.
  Tensor forward(Pass& pass, Tensor x) const;
  void clear_gradients() const;

  // In the order of Network::parameters. An unknown name throws.
  const std::vector<Tensor>& parameters() const { return parameters_; }
  const Tensor& parameter(std::string_view name) const;
  // Freezes the parameters of every node up to and including a layer.
  void freeze_through(int layer) const;
  // The last node, up to `most`, that training cannot change and that all later ones hang on. It is
  // 0, the input, if nothing is frozen.
  int last_frozen_node(int most = INT32_MAX) const;
  // Lets the shortcuts whose weights are frozen multiply in bytes, and says whether any does.
  void use_bytes(bool allowed) { may_use_bytes_ = allowed; }
  bool uses_bytes() const;

  Device& device() const { return device_; }
  const Network& network() const { return network_; }
  const Buffer<float>& values() const { return values_; }
  const Buffer<float>& gradient() const { return gradient_; }
  // Where a parameter starts in values(), or in any buffer of that layout.
  Index offset_of(const Tensor& parameter) const;
  // Has a frozen parameter read the device's memory at `values` in place of its own, which spares
  // the copy. The model is then for inference alone. It keeps `owner`.
  void borrow(int parameter, const float* values, std::shared_ptr<const void> owner);
  Index weight_count() const { return weight_count_; }
  static constexpr Index alignment = 64;  // values; keeps every tensor fit for vector loads

 private:
  bool is_in_bytes(const Shortcut& shortcut) const;
  // The last node up to which a pass from `x` needs no gradient.
  int last_without_gradient(const Pass& pass, const Tensor& x) const;

  Device& device_;
  Network network_;
  Buffer<float> values_, gradient_;
  std::vector<Tensor> parameters_;
  std::vector<std::shared_ptr<const void>> lenders_;
  Index weight_count_ = 0;
  bool may_use_bytes_ = false;
};

// The generators that a run's seed gives, one per purpose.
enum class Purpose { weights, batches, dropout, centers };
inline Random random_for(Purpose purpose, std::uint64_t seed) {
  return Random{seed}.fork(static_cast<int>(purpose));
}

}  // namespace parsimony
