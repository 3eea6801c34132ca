// One run of a batch through a network, and who takes part in it.
#pragma once

#include "engine/distributed/communicator.h"
#include "engine/network/regularizer.h"
#include "engine/ops/layers.h"

namespace parsimony {

struct Pass {
  Tape& tape;
  ops::DropoutKey noise = {};
  // Called with the output of each layer that `observed` accepts (of all, without it).
  std::function<void(int layer, const Tensor& y)> observe = {};
  std::function<bool(int layer)> observed = {};
  bool finished = false;  // an observer sets this to skip the remaining nodes
  Regularizers regularizers = {};
  Communicator* world = &Communicator::solo();
  // A pass may take one node's value in place of the images, and give another's as its result.
  int first_node = 0;
  std::optional<int> last_node = std::nullopt;

  bool wants(int layer) const { return observe && (!observed || observed(layer)); }
};

}  // namespace parsimony
