// Each operation that has candidates, on a trial's arrays.
#include "kernels/transformer/attention.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

// Rows lie round their centres, some way from the origin. Among rows of pure noise every centre
// would be nearly as close as the best, which activations never are.
template <class T>
struct RowsRoundCenters {
  const float* centers;
  const int* labels;
  T* x;

  RowsRoundCenters(Trial& trial, const Rows& rows, int k)
      : centers(trial.input(Index{k} * rows.dim, 1, 1)),
        labels(trial.labels(rows.count, k)),
        x(trial.room<T>(rows.size())) {
    trial.run(ClusterPenaltyOf<T>{.rows = rows,
                                  .x = trial.input<T>(rows.size(), 0.25F),
                                  .centers = centers,
                                  .labels = labels,
                                  .scale = -1,
                                  .penalty = trial.room<float>(1),
                                  .dx = x});
  }
};

template <class T>
ClusterPenaltyOf<T> pull_on(Trial& trial, ClusterPenaltyOf<T> op, const T* x, T* dx) {
  op.k = std::max(op.k, 1);
  op.x = x;
  op.centers = trial.input(Index{op.k} * op.rows.dim);
  op.labels = trial.labels(op.rows.count, op.k);
  op.scale = 0.5F;  // so that the gradient shows beside what it is added to
  op.penalty = trial.output(1);
  op.dx = dx;
  return op;
}

template <class T>
ConvForwardOf<T> made_up(Trial& trial, const ConvForwardOf<T>& op) {
  const ConvShape& s = op.shape;
  return {s, trial.input<T>(s.input_size()), trial.input(s.weight_size()),
          op.bias ? trial.input(s.filters, 10) : nullptr, trial.output<T>(s.output_size())};
}

template <class T>
ConvInputGradientOf<T> made_up(Trial& trial, const ConvInputGradientOf<T>& op) {
  const ConvShape& s = op.shape;
  return {s, trial.input<T>(s.output_size()), trial.input(s.weight_size()),
          trial.output<T>(s.input_size(), op.write), op.write};
}

template <class T>
ConvWeightGradientOf<T> made_up(Trial& trial, const ConvWeightGradientOf<T>& op) {
  const ConvShape& s = op.shape;
  // With no mean, a bias's gradient would be what rounding leaves of a sum that cancels.
  return {s, trial.input<T>(s.input_size()), trial.input<T>(s.output_size(), 1, 0.01F),
          trial.output(s.weight_size()), op.dbias ? trial.output(s.filters) : nullptr};
}

template <class T>
AssignOf<T> made_up(Trial& trial, const AssignOf<T>& op) {
  const RowsRoundCenters<T> made(trial, op.rows, op.k);
  return {op.rows, op.k, made.x, made.centers, trial.integers<int>(op.rows.count)};
}

template <class T>
UpdateCentersOf<T> made_up(Trial& trial, const UpdateCentersOf<T>& op) {
  return {.rows = op.rows,
          .k = op.k,
          .x = trial.input<T>(op.rows.size(), 1, 1),
          .labels = trial.labels(op.rows.count, op.k),
          .smoothing = {0.9F, op.smoothing.empty},
          .centers = trial.output(Index{op.k} * op.rows.dim, Write::accumulate),
          .counts = trial.integers<int>(op.k),
          .hits = trial.integers<Index>(op.k)};
}

template <class T>
ClusterPenaltyOf<T> made_up(Trial& trial, const ClusterPenaltyOf<T>& op) {
  const T* const x = trial.input<T>(op.rows.size());
  return pull_on(trial, op, x, trial.output<T>(op.rows.size(), op.write));
}

template <class T>
PoolForwardOf<T> made_up(Trial& trial, const PoolForwardOf<T>& op) {
  const PoolShape& s = op.shape;
  return {s, trial.input<T>(s.input_size()), trial.output<T>(s.output_size()),
          s.kind == Pooling::max ? trial.integers<std::uint8_t>(s.winner_count()) : nullptr};
}

template <class T>
PoolBackwardOf<T> made_up(Trial& trial, const PoolBackwardOf<T>& op) {
  const PoolShape& s = op.shape;
  const PoolForwardOf<T> forward{s, trial.input<T>(s.input_size()), trial.room<T>(s.output_size()),
                                 trial.room<std::uint8_t>(s.winner_count())};
  trial.run(forward);
  PoolBackwardOf<T> made{s,
                         forward.x,
                         forward.y,
                         trial.input<T>(s.output_size()),
                         forward.winners,
                         trial.output<T>(s.input_size())};
  if (op.pull) made.pull = pull_on(trial, *op.pull, made.x, made.dx);
  return made;
}

// Only large inputs make the neighbours matter.
template <class T>
LrnForwardOf<T> made_up(Trial& trial, const LrnForwardOf<T>& op) {
  return {op.shape, trial.input<T>(op.shape.elements(), 50), trial.output<T>(op.shape.elements())};
}

template <class T>
LrnBackwardOf<T> made_up(Trial& trial, const LrnBackwardOf<T>& op) {
  const Index count = op.shape.elements();
  return {op.shape, trial.input<T>(count, 50), trial.input<T>(count), trial.output<T>(count)};
}

template <class T>
AttendOf<T> made_up(Trial& trial, const AttendOf<T>& op) {
  const Index size = op.shape.size();
  return {op.shape,
          trial.input<T>(size),
          trial.input<T>(size),
          trial.input<T>(size),
          trial.output<T>(size),
          trial.output(op.shape.queries())};
}

template <class T>
AttendBackwardOf<T> made_up(Trial& trial, const AttendBackwardOf<T>& op) {
  const Index size = op.shape.size();
  return {.shape = op.shape,
          .q = trial.input<T>(size),
          .k = trial.input<T>(size),
          .v = trial.input<T>(size),
          .y = trial.input<T>(size, 0.1F),
          .dy = trial.input<T>(size),
          .log_sums = trial.input(op.shape.queries(), 0.1F, 6),
          .dq = trial.output<T>(size),
          .dk = trial.output<T>(size),
          .dv = trial.output<T>(size)};
}

}  // namespace

Matmul on_trial(Trial& trial, const Matmul& op) {
  Matmul made = op;
  made.a = trial.input(Index{op.rows} * op.depth);
  made.b = trial.input(Index{op.depth} * op.columns);
  made.bias = op.bias ? trial.input(op.columns, 10) : nullptr;
  made.c = trial.output(Index{op.rows} * op.columns, op.write);
  made.a_sums = op.a_sums ? trial.output(op.rows, op.write) : nullptr;
  return made;
}

#define PARSIMONY_ON_TRIAL(Op)                                                      \
  Op##Of<float> on_trial(Trial& trial, const Op& op) { return made_up(trial, op); } \
  Op##Of<Bf16> on_trial(Trial& trial, const Op##Of<Bf16>& op) { return made_up(trial, op); }

PARSIMONY_ON_TRIAL(ConvForward)
PARSIMONY_ON_TRIAL(ConvInputGradient)
PARSIMONY_ON_TRIAL(ConvWeightGradient)
PARSIMONY_ON_TRIAL(Assign)
PARSIMONY_ON_TRIAL(UpdateCenters)
PARSIMONY_ON_TRIAL(ClusterPenalty)
PARSIMONY_ON_TRIAL(PoolForward)
PARSIMONY_ON_TRIAL(PoolBackward)
PARSIMONY_ON_TRIAL(Attend)
PARSIMONY_ON_TRIAL(AttendBackward)
PARSIMONY_ON_TRIAL(LrnForward)
PARSIMONY_ON_TRIAL(LrnBackward)

}  // namespace parsimony
