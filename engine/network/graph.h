// What a network is made of: nodes, their parameters, and names for some of them.
#pragma once

#include "engine/network/pass.h"

namespace parsimony {

// Output (i, j) sees the input's square of `size` whose corner is offset + stride * (i, j).
struct ReceptiveField {
  int size = 1, stride = 1, offset = 0;

  ReceptiveField then(int window, int step, int pad) const {
    return {size + (window - 1) * stride, stride * step, offset - pad * stride};
  }
  bool operator==(const ReceptiveField&) const = default;
};

// The model, the optimiser and the checkpoint all go by the list of these.
struct Parameter {
  // A weight has weight decay, a bias has none, and a buffer is saved but not trained.
  enum class Role { weight, bias, buffer };
  // In a checkpoint: n x c x h x w, n x (c h w), or flat.
  enum class Layout { filters, matrix, vector };

  std::string name;  // as PyTorch would have it
  Shape shape;
  Role role = Role::bias;
  Layout layout = Layout::vector;
  std::vector<float> start = {0};        // one value, or all of them
  float deviation = 0;                   // of a normal, cut at two deviations, that is added to it
  std::vector<Index> stored_sizes = {};  // of a flat one in a checkpoint, if it has several there

  Index trained_values() const { return role == Role::buffer ? 0 : shape.size(); }
};

// What a node's function is given.
struct Call {
  Pass& pass;
  Tape& tape;
  std::vector<Tensor> inputs, parameters;
  bool relu = false;      // a ReLU beside the node is fused into it
  bool in_bytes = false;  // a shortcut may round its factors to eight bits
};

struct Node {
  // The kinds that are told apart. `mean` is over all positions.
  enum class Kind { input, batch_norm, add, relu, pool, lrn, dropout, custom, other, mean };

  Kind kind;
  std::string description;
  std::vector<int> inputs;  // earlier nodes
  Shape output;             // for one image
  ReceptiveField field;
  std::vector<int> parameters = {};
  std::function<Tensor(const Call&)> forward = {};
  bool takes_bf16 = true;   // otherwise its inputs are float32 at any precision
  int optional_input = -1;  // one more, which it gets only if that is computed anyway
  double flops = 0;         // for one image, beside those of a layer's weights
};

// A quicker way from one node's value to a later one's, in float32. A pass takes it if it needs no
// gradient there, and nobody looks at the nodes between. It gets those nodes' parameters in order.
struct Shortcut {
  int from, to;
  std::function<Tensor(const Call&)> forward;
  std::vector<int> parameters = {};
};

// A named node, whose output can be clustered, drawn or exported. Convolution, dense and batch
// normalisation nodes always have names, and their outputs come before any activation.
struct Layer {
  std::string name;
  bool dense;            // its output has no positions, so its rows are always its samples
  Shape weight, output;  // no weight has n = 0; the output is for one image
  ReceptiveField field;
  float deviation;  // of the first weights
  std::vector<float> first_bias;
  int node = 0;
  int node_in_training = 0;  // AlexNet's fc7 is seen on a second path, without dropout
  bool usual = false;        // one lambda for all layers applies to it, and the report shows it
};

}  // namespace parsimony
