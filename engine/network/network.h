// A network's description: a graph of nodes, with their shapes. It holds no weights.
//
// Each call adds a node after the last one, so a chain reads in order, and from() starts a branch:
//
//   Network net("tiny", {.h = 28, .w = 28, .c = 1});
//   const NodeId x = net.conv("conv1", {.filters = 16, .kernel = 5}).relu().last();
//   net.conv("conv2", {.filters = 16, .kernel = 3, .pad = 1}).add(x).relu().named("block");
//   net.max_pool(3, 2).dense("fc", {.units = 10});
#pragma once

#include "engine/network/graph.h"

namespace parsimony {

enum class Task { classify, reconstruct };

struct NodeId {
  int index;
};

struct ConvLayer {
  int filters, kernel;
  int stride = 1, pad = 0, groups = 1;
  float deviation = 0.01F, bias = 0;
  bool has_bias = true;
};

struct DenseLayer {
  int units;
  float deviation = 0.1F, bias = 0;
  // Observers get a second product with the same weights, on the input before the last dropout.
  bool observe_without_dropout = false;
};

// A node of one's own. `forward` computes through the tape, or else on downloaded values, which
// rules out replay.
struct CustomNode {
  std::string description;
  std::function<Tensor(const Call&)> forward;
  std::vector<NodeId> more_inputs = {};  // after the last node
  std::vector<Parameter> parameters = {};
  std::optional<Shape> output = std::nullopt;  // for one image; by default the last node's
  bool takes_bf16 = false;  // at that precision; otherwise its inputs are always float32
  // Whether an image always gives the same result, in training or not. It may then be cached.
  bool repeatable = false;
  std::optional<NodeId> optional_input = std::nullopt;  // the last, if it is computed anyway
  std::optional<ReceptiveField> field = std::nullopt;   // by default the last node's
  double flops = 0;                                     // for one image
};

class Network {
 public:
  Network(std::string name, Shape image, Task task = Task::classify);

  // The last node is also the network's output.
  NodeId last() const { return {last_}; }
  Network& from(NodeId node);

  Network& conv(const std::string& name, const ConvLayer& options);
  Network& dense(const std::string& name, const DenseLayer& options);
  Network& batch_norm(const std::string& name);
  Network& relu() { return activate(Activation::relu, "ReLU"); }
  Network& elu() { return activate(Activation::elu, "ELU"); }
  Network& sigmoid() { return activate(Activation::sigmoid, "sigmoid"); }
  Network& max_pool(int window, int stride) { return pool({Pooling::max, window, stride}); }
  Network& average_pool(int window, int stride) { return pool({Pooling::average, window, stride}); }
  Network& pool(ops::PoolGeometry geometry);
  Network& global_average_pool();
  Network& lrn();
  Network& dropout(float probability);
  Network& add(NodeId other);
  Network& apply(CustomNode node);
  // Gives a node another function and further parameters. Its inputs, shape and kind stay.
  Network& redefine(NodeId node, CustomNode custom);
  // Adds a Shortcut to the last node. Of two that a pass could take, it takes the later.
  Network& shortcut(NodeId from, std::function<Tensor(const Call&)> forward);

  // Makes the last node a layer.
  Network& named(const std::string& name);
  // Replaces the last layer's first biases.
  Network& start_bias_at(std::vector<float> values);
  // Marks the last layer as the representation, for DeCov and NMI. By default that is the layer
  // before the output.
  Network& mark_features();
  // Chooses the usual layers. By default they are the convolution and dense ones.
  Network& usually_cluster(const std::vector<std::string>& names);

  const std::string& name() const { return name_; }
  Task task() const { return task_; }
  const Shape& image() const { return nodes_.front().output; }
  const Shape& output() const { return nodes_[last_].output; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Shortcut>& shortcuts() const { return shortcuts_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const std::vector<Layer>& layers() const { return layers_; }
  int layer_count() const { return static_cast<int>(layers_.size()); }
  int feature_layer() const { return feature_layer_.value_or(std::max(layer_count() - 2, 0)); }
  // Throws with the list of valid names.
  int find_layer(std::string_view name) const;
  // Whether a later node reads an earlier one, so that a pass cannot start from this one.
  bool is_bypassed(int node) const;
  Index parameter_count() const;
  // Multiply-adds in one image's forward pass, times two.
  double forward_flops() const;

 private:
  int index_of(NodeId node) const;
  // A node after the last one, with its shape and field.
  Node next(Node::Kind kind, std::string description) const;
  void add_parameters(Node& node, std::vector<Parameter> parameters);
  Network& append(Node node, std::function<Tensor(const Call&)> forward,
                  std::vector<Parameter> parameters = {});
  Network& activate(Activation function, const char* description);
  Network& name_weighted(const std::string& name, bool dense);

  std::string name_;
  Task task_;
  std::vector<Node> nodes_;
  std::vector<Shortcut> shortcuts_;
  std::vector<Parameter> parameters_;
  std::vector<Layer> layers_;
  int last_ = 0;
  int dropout_stream_ = 0;  // counts the nodes, with a ReLU and its pool as one
  std::optional<int> feature_layer_;
};

}  // namespace parsimony
