// The clustering penalty's kernel: assign the rows, move the centres, and pull the rows to them.
#pragma once

#include "engine/deferred_loss.h"
#include "engine/distributed/center_exchange.h"

namespace parsimony::ops {

// A LossKernel. At inference the centres stay where they are.
template <class T>
struct ClusterKernel {
  AssignOf<T> assign;
  UpdateCentersOf<T> update;
  double batch_values;                 // what the penalty is a mean of, over all the processes
  CenterExchange* exchange = nullptr;  // if there are several, and then T is float

  float scale(float weight) const { return static_cast<float>(weight / batch_values); }
  ClusterPenaltyOf<T> pull(float weight, float* value, Tensor::Target<T> dy) const {
    return {.rows = assign.rows,
            .x = assign.x,
            .centers = assign.centers,
            .labels = assign.labels,
            .scale = scale(weight),
            .penalty = value,
            .dx = dy.data,
            .write = dy.write,
            .k = assign.k};
  }

  void move_centers(Tape& tape) const {
    if constexpr (!is_bf16<T>) {
      if (exchange) return exchange->run(update);
    }
    tape.run(update);
  }

  // As three operations, since the first two need nothing from the backward pass: in a CUDA graph
  // they run beside the forward one.
  void operator()(Tape& tape, const Tensor& y, float weight, float* value) const {
    tape.run(assign);
    if (tape.training()) move_centers(tape);
    tape.run(pull(weight, value, y.gradient_target<T>()));
    if (exchange && tape.training())
      tape.run(Scale{.count = 1,
                     .scale = static_cast<float>(y.size() / batch_values),
                     .x = value,
                     .y = value});
  }
};

}  // namespace parsimony::ops
