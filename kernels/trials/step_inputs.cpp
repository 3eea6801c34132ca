// A step's batch, loss and update on a trial's arrays. Scales and rates are replaced by large ones,
// since a step's may be so small that a wrong result would not show.
#include "kernels/batch.h"
#include "kernels/loss.h"
#include "kernels/optimizer.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

// A whole data set may not fit on the device twice.
template <class Op>
void make_up_batch(Trial& trial, Op& op, GatherBatch& order) {
  order.images = std::min(order.images, std::max(2 * order.batch, order.classes));
  trial.place(op.access());
  trial.set_labels(order.labels, 1000);
  trial.set(order.by_class, [&](Index i) {
    const Index starts = order.classes + 1;
    return i < starts ? starts + i * order.images / std::max(order.classes, 1) : i - starts;
  });
}

constexpr Schedule every_kind_of_decay{
    .rate = 5, .decay = 0.9, .decay_every = 2, .warm_up = 8, .cosine_steps = 40, .drop_at = 3};

}  // namespace

void make_up(Trial& trial, GatherBatch& op) {
  // A position's last bit moves a value by that share of the difference between two random pixels.
  if (op.zooms()) trial.least_tolerance = 1e-4 + 1e-6 * std::max(op.height, op.width);
  make_up_batch(trial, op, op);
}

void make_up(Trial& trial, GatherRows& op) { make_up_batch(trial, op, op.order); }

void make_up(Trial& trial, SoftmaxCrossEntropy& op) {
  op.scale = 0.5F;
  trial.place(op.access());
  trial.set_labels(op.labels, op.classes, op.rows > 4 ? -1 : 0);
}

void make_up(Trial& trial, SquaredError& op) {
  op.scale = 0.5F;
  trial.place(op.access());
}

void make_up(Trial& trial, DeCov& op) {
  op.weight = static_cast<float>(op.rows);
  trial.rounds_inside = true;
  trial.place(op.access());
}

void make_up(Trial& trial, SgdStep& op) {
  op.schedule = every_kind_of_decay;
  op.momentum = 0.9F;
  op.weight_decay = 0.25F;
  trial.place(op.access());
}

void make_up(Trial& trial, AdamWStep& op) {
  op.schedule = every_kind_of_decay;
  op.beta1 = op.beta2 = 0.9F;
  op.weight_decay = 0.25F;
  trial.place(op.access());
  trial.set_noise(op.mean_square, 1, 2);
}

}  // namespace parsimony
