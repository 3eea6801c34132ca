// The two ends of a training step: the batch and the optimiser.
#include "kernels/batch.h"
#include "kernels/optimizer.h"
#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const GatherRows& op) {
  for (int slot = 0; slot < op.order.batch; ++slot) {
    op.order.batch_labels[slot] = op.order.labels[op.image_for(slot)];
    std::copy_n(op.rows + Index{op.image_for(slot)} * op.width, op.width,
                op.order.x + Index{slot} * op.width);
  }
}

void run(const GatherBatch& op) {
  float* x = op.x;
  for (int slot = 0; slot < op.batch; ++slot) {
    const GatherBatch::Pick pick = op.pick(slot);
    op.batch_labels[slot] = op.labels[pick.image];
    for (int row = 0; row < op.height; ++row) {
      for (int column = 0; column < op.width; ++column) {
        for (int c = 0; c < op.channels; ++c)
          *x++ =
              op.zooms() ? op.zoomed_value(pick, row, column, c) : op.value(pick, row, column, c);
      }
    }
  }
}

void run(const SgdStep& op) {
  const double rate = op.schedule.at(*op.step);
  for (Index i = 0; i < op.count; ++i) {
    const double decay = i < op.decayed ? double{op.weight_decay} * op.weights[i] : 0;
    const double velocity = double{op.momentum} * op.velocity[i] + op.gradient[i] + decay;
    store(velocity, op.velocity[i]);
    const double direction =
        op.nesterov ? op.gradient[i] + decay + op.momentum * velocity : velocity;
    store(op.weights[i] - rate * direction, op.weights[i]);
  }
}

void run(const AdamWStep& op) {
  const double rate = op.schedule.at(*op.step), steps = static_cast<double>(*op.step + 1);
  for (Index i = 0; i < op.count; ++i) {
    const double g = op.gradient[i],
                 decay = i < op.decayed ? double{op.weight_decay} * op.weights[i] : 0;
    const double mean = double{op.beta1} * op.mean[i] + (1.0 - op.beta1) * g,
                 square = double{op.beta2} * op.mean_square[i] + (1.0 - op.beta2) * g * g;
    store(mean, op.mean[i]);
    store(square, op.mean_square[i]);
    const double deviation = std::sqrt(square / (1 - std::pow(op.beta2, steps)));
    store(op.weights[i] -
              rate * (decay + mean / (1 - std::pow(op.beta1, steps)) / (deviation + op.epsilon)),
          op.weights[i]);
  }
}

void run(const FinishStep& op) {
  ++*op.step;
  for (int i = 0; i < op.count; ++i) {
    op.totals[i] += op.metrics[i];
    if (!std::isfinite(op.metrics[i]) && *op.diverged_at == 0) *op.diverged_at = *op.step;
  }
}

}  // namespace parsimony::reference
