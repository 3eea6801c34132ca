// The parts that all our transformers share. Each block is "pre-norm":
//
//   x += attention(layer_norm(x));   x += linear(gelu(linear(layer_norm(x))))
#pragma once

#include "engine/network/network.h"

namespace parsimony {

// A block's parts, as the published weights name them.
struct BlockNames {
  const char *first_norm, *query, *key, *value, *attention_output, *second_norm, *widen, *narrow;
};

struct TransformerSizes {
  std::string name, prefix;  // of the network, and of its tensors
  int patch, width, heads;
  float epsilon;
  BlockNames names;
  bool scales_branches = false, gelu_by_tanh = false;
};

class TransformerBuilder {
 public:
  static constexpr int blocks = 12;

  TransformerBuilder(TransformerSizes sizes, Shape input)
      : sizes(std::move(sizes)), net(this->sizes.name, input) {}

  // Each of these adds to `net`, after `input` or else its last node, and returns what it added.
  NodeId node(NodeId input, CustomNode custom);
  // On windows of `side` that do not overlap: patches, or single tokens.
  NodeId linear(NodeId input, const std::string& name, int units, int side = 1);
  NodeId layer_norm(const std::string& name);
  // The last node's tokens from `first` on, as many as `shape` has positions.
  NodeId take_tokens(const std::string& description, int first, Shape shape);
  // The second half of a block. `at` goes before the names of its tensors.
  NodeId add_mlp(const std::string& at);
  NodeId block(const std::string& at);

  // The last node is the first token after one more block and a normalisation. This lets a pass
  // compute the other tokens of that block only as keys and values.
  void shortcut_to_first_token(NodeId before_block);

  // A parameter with a row for each of `count` tokens.
  Parameter table(std::string name, int count, std::vector<Index> stored_sizes) const;

  TransformerSizes sizes;
  Network net;

 private:
  Parameter per_channel(std::string name, float start) const;
  NodeId join(NodeId stream, const std::string& scale);
};

}  // namespace parsimony
