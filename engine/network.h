// A network's description: its stages in order, with their shapes. It holds no weights.
//
//   Network net("tiny", {.h = 28, .w = 28, .c = 1});
//   net.conv("conv1", {.filters = 16, .kernel = 5, .pad = 2}).relu().max_pool(3, 2);
//   net.dense("fc1", {.units = 10});
#pragma once

#include "engine/ops/layers.h"

namespace parsimony {

enum class Task { classify, reconstruct };

// Output (i, j) sees the input's square of `size` whose corner is offset + stride * (i, j).
struct ReceptiveField {
  int size = 1, stride = 1, offset = 0;

  ReceptiveField then(int window, int step, int pad) const {
    return {size + (window - 1) * stride, stride * step, offset - pad * stride};
  }
  bool operator==(const ReceptiveField&) const = default;
};

// A stage with weights. Its output, before any activation, is what gets clustered or inspected.
struct Layer {
  std::string name;
  bool dense;
  Shape weight, output;  // the output is for one image
  ReceptiveField field;
  float deviation;  // of the first weights: a normal, cut at two deviations
  std::vector<float> first_bias;
};

// One run of a batch through a network.
struct Pass {
  struct Weights {
    Tensor weight, bias;
  };

  Tape& tape;
  ops::Noise noise = {};
  // Called with the output of each layer that `observed` accepts (of all, without it).
  std::function<void(int layer, const Tensor& y)> observe = {};
  std::function<bool(int layer)> observed = {};
  bool finished = false;  // an observer sets this to skip the remaining stages

  std::span<const Weights> weights = {};
  Tensor before_dropout = {};

  bool wants(int layer) const { return observe && (!observed || observed(layer)); }
};

struct ConvLayer {
  int filters, kernel;
  int stride = 1, pad = 0, groups = 1;
  float deviation = 0.01F, bias = 0;
};

struct DenseLayer {
  int units;
  float deviation = 0.1F, bias = 0;
  // Observers get a second product with the same weights, on the input before the last dropout.
  bool observe_without_dropout = false;
};

class Network {
 public:
  using Forward = std::function<Tensor(Pass&, const Tensor&)>;
  struct Stage {
    std::string description;
    Shape output;
    int layer;  // -1 without weights
    Forward forward;
  };

  Network(std::string name, Shape image, Task task = Task::classify);

  Network& conv(const std::string& name, const ConvLayer& options);
  Network& dense(const std::string& name, const DenseLayer& options);
  Network& relu() { return activate(Activation::relu, "ReLU"); }
  Network& elu() { return activate(Activation::elu, "ELU"); }
  Network& sigmoid() { return activate(Activation::sigmoid, "sigmoid"); }
  // A ReLU just before a pool is folded into it.
  Network& max_pool(int window, int stride) { return pool({Pooling::max, window, stride}); }
  Network& average_pool(int window, int stride) { return pool({Pooling::average, window, stride}); }
  Network& lrn();
  Network& dropout(float probability);
  // Any other operation without weights that keeps its input's shape.
  Network& then(std::string description, Forward forward);
  // Replaces the last layer's first biases.
  Network& start_bias_at(std::vector<float> values);
  // Marks the last layer as the representation, for DeCov and NMI. By default that is the layer
  // before the output.
  Network& mark_features();

  const std::string& name() const { return name_; }
  Task task() const { return task_; }
  const Shape& image() const { return image_; }
  const Shape& output() const { return stages_.empty() ? image_ : stages_.back().output; }
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Layer>& layers() const { return layers_; }
  int layer_count() const { return static_cast<int>(layers_.size()); }
  int feature_layer() const { return feature_layer_.value_or(std::max(layer_count() - 2, 0)); }
  // Throws with the list of valid names.
  int find_layer(std::string_view name) const;
  Index parameter_count() const;
  // Multiply-adds in one image's forward pass, times two.
  double forward_flops() const;

 private:
  Network& activate(Activation function, const char* description);
  Network& pool(ops::PoolGeometry geometry);
  Network& add_layer(Layer layer, std::string description, Forward forward);

  std::string name_;
  Shape image_;
  Task task_;
  std::vector<Stage> stages_;
  std::vector<Layer> layers_;
  ReceptiveField field_;
  std::optional<int> feature_layer_;
};

}  // namespace parsimony
