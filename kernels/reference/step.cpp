// The two ends of a training step: the batch and the optimiser.
#include "kernels/batch.h"
#include "kernels/optimizer.h"
#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const GatherBatch& op) {
  float* x = op.x;
  for (int slot = 0; slot < op.batch; ++slot) {
    const GatherBatch::Pick pick = op.pick(slot);
    op.batch_labels[slot] = op.labels[pick.image];
    for (int row = 0; row < op.height; ++row) {
      for (int column = 0; column < op.width; ++column) {
        for (int c = 0; c < op.channels; ++c) *x++ = op.value(pick, row, column, c);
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
    store(op.weights[i] - rate * velocity, op.weights[i]);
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
