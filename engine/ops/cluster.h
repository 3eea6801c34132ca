// The clustering penalty's kernel: assign the rows, move the centres, and pull the rows to them.
#pragma once

#include "engine/deferred_loss.h"
#include "engine/distributed/center_exchange.h"

namespace parsimony::ops {

// A LossKernel. At inference the centres stay where they are.
struct ClusterKernel {
  Assign assign;
  UpdateCenters update;
  double batch_values;                 // what the penalty is a mean of, over all the processes
  CenterExchange* exchange = nullptr;  // if there are several

  float scale(float weight) const { return static_cast<float>(weight / batch_values); }
  ClusterPenalty pull(float weight, float* value, Tensor::GradientTarget dy) const {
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

  // As three operations, since the first two need nothing from the backward pass: in a CUDA graph
  // they run beside the forward one.
  void operator()(Tape& tape, const Tensor& y, float weight, float* value) const {
    tape.run(assign);
    if (tape.training()) exchange ? exchange->run(update) : tape.run(update);
    tape.run(pull(weight, value, y.gradient_target()));
    if (exchange && tape.training())
      tape.run(Scale{.count = 1,
                     .scale = static_cast<float>(y.size() / batch_values),
                     .x = value,
                     .y = value});
  }
};

}  // namespace parsimony::ops
