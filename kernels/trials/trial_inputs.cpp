// Each operation that has candidates, on a trial's arrays.
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

// Rows lie round their centres, some way from the origin. Among rows of pure noise every centre
// would be nearly as close as the best, which activations never are.
struct RowsRoundCenters {
  const float* centers;
  const int* labels;
  float* x;

  RowsRoundCenters(Trial& trial, const Rows& rows, int k)
      : centers(trial.input(Index{k} * rows.dim, 1, 1)),
        labels(trial.labels(rows.count, k)),
        x(trial.room<float>(rows.size())) {
    trial.run(ClusterPenalty{.rows = rows,
                             .x = trial.input(rows.size(), 0.25F),
                             .centers = centers,
                             .labels = labels,
                             .scale = -1,
                             .penalty = trial.room<float>(1),
                             .dx = x});
  }
};

ClusterPenalty pull_on(Trial& trial, ClusterPenalty op, const float* x, float* dx) {
  op.k = std::max(op.k, 1);
  op.x = x;
  op.centers = trial.input(Index{op.k} * op.rows.dim);
  op.labels = trial.labels(op.rows.count, op.k);
  op.scale = 0.5F;  // so that the gradient shows beside what it is added to
  op.penalty = trial.output(1);
  op.dx = dx;
  return op;
}

}  // namespace

ConvForward on_trial(Trial& trial, const ConvForward& op) {
  const ConvShape& s = op.shape;
  return {s, trial.input(s.input_size()), trial.input(s.weight_size()),
          op.bias ? trial.input(s.filters, 10) : nullptr, trial.output(s.output_size())};
}

ConvInputGradient on_trial(Trial& trial, const ConvInputGradient& op) {
  const ConvShape& s = op.shape;
  return {s, trial.input(s.output_size()), trial.input(s.weight_size()),
          trial.output(s.input_size())};
}

ConvWeightGradient on_trial(Trial& trial, const ConvWeightGradient& op) {
  const ConvShape& s = op.shape;
  // With no mean, a bias's gradient would be what rounding leaves of a sum that cancels.
  return {s, trial.input(s.input_size()), trial.input(s.output_size(), 1, 0.01F),
          trial.output(s.weight_size()), op.dbias ? trial.output(s.filters) : nullptr};
}

Matmul on_trial(Trial& trial, const Matmul& op) {
  Matmul made = op;
  made.a = trial.input(Index{op.rows} * op.depth);
  made.b = trial.input(Index{op.depth} * op.columns);
  made.bias = op.bias ? trial.input(op.columns, 10) : nullptr;
  made.c = trial.output(Index{op.rows} * op.columns, op.write);
  made.a_sums = op.a_sums ? trial.output(op.rows, op.write) : nullptr;
  return made;
}

Assign on_trial(Trial& trial, const Assign& op) {
  const RowsRoundCenters made(trial, op.rows, op.k);
  return {op.rows, op.k, made.x, made.centers, trial.integers<int>(op.rows.count)};
}

UpdateCenters on_trial(Trial& trial, const UpdateCenters& op) {
  return {.rows = op.rows,
          .k = op.k,
          .x = trial.input(op.rows.size(), 1, 1),
          .labels = trial.labels(op.rows.count, op.k),
          .smoothing = {0.9F, op.smoothing.empty},
          .centers = trial.output(Index{op.k} * op.rows.dim, Write::accumulate),
          .counts = trial.integers<int>(op.k),
          .hits = trial.integers<Index>(op.k)};
}

ClusterPenalty on_trial(Trial& trial, const ClusterPenalty& op) {
  const float* const x = trial.input(op.rows.size());
  return pull_on(trial, op, x, trial.output(op.rows.size(), op.write));
}

PoolForward on_trial(Trial& trial, const PoolForward& op) {
  const PoolShape& s = op.shape;
  return {s, trial.input(s.input_size()), trial.output(s.output_size()),
          s.kind == Pooling::max ? trial.integers<std::uint8_t>(s.winner_count()) : nullptr};
}

PoolBackward on_trial(Trial& trial, const PoolBackward& op) {
  const PoolShape& s = op.shape;
  const PoolForward forward{s, trial.input(s.input_size()), trial.room<float>(s.output_size()),
                            trial.room<std::uint8_t>(s.winner_count())};
  trial.run(forward);
  PoolBackward made{s,
                    forward.x,
                    forward.y,
                    trial.input(s.output_size()),
                    forward.winners,
                    trial.output(s.input_size())};
  if (op.pull) made.pull = pull_on(trial, *op.pull, made.x, made.dx);
  return made;
}

// Only large inputs make the neighbours matter.
LrnForward on_trial(Trial& trial, const LrnForward& op) {
  return {op.shape, trial.input(op.shape.elements(), 50), trial.output(op.shape.elements())};
}

LrnBackward on_trial(Trial& trial, const LrnBackward& op) {
  const Index count = op.shape.elements();
  return {op.shape, trial.input(count, 50), trial.input(count), trial.output(count)};
}

}  // namespace parsimony
