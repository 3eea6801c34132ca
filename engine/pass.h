// One run of a batch through a network, and who takes part in it.
#pragma once

#include "engine/distributed/communicator.h"
#include "engine/ops/layers.h"

namespace parsimony {

// Adds terms on some layers' outputs to the tape's objective.
class Regularizer {
 public:
  virtual ~Regularizer() = default;
  virtual bool wants(int layer) const = 0;
  // If a pool is y's only reader, a clustering loss may be left in *for_pool instead of on the
  // tape.
  virtual void attach(Tape& tape, int layer, const Tensor& y,
                      std::optional<ClusterLoss>* for_pool) = 0;
};

struct Pass {
  struct Weights {
    Tensor weight, bias;
  };

  Tape& tape;
  ops::DropoutKey noise = {};
  // Called with the output of each layer that `observed` accepts (of all, without it).
  std::function<void(int layer, const Tensor& y)> observe = {};
  std::function<bool(int layer)> observed = {};
  bool finished = false;  // an observer sets this to skip the remaining nodes

  // Only for Network::then, whose stages were promised them.
  std::span<const Weights> weights = {};
  Tensor before_dropout = {};

  std::vector<Regularizer*> regularizers = {};
  Communicator* world = &Communicator::solo();

  bool wants(int layer) const { return observe && (!observed || observed(layer)); }
};

}  // namespace parsimony
