#include "kernels/cluster.h"

#include <algorithm>

#include "kernels/reference/store.h"
#include "kernels/seeding.h"

namespace parsimony::reference {
namespace {

template <class T>
double squared_distance(const Rows& rows, const T* x, int row, const float* center) {
  const T* values = x + rows.start(row);
  double sum = 0;
  for (Index d = 0; d < rows.dim; ++d) {
    const double difference = double{values[d * rows.interleave]} - center[d];
    sum += difference * difference;
  }
  return sum;
}

}  // namespace

template <class T>
static void compute(const AssignOf<T>& op) {
  std::vector<double> distances(op.k);
  for (int i = 0; i < op.rows.count; ++i) {
    for (Index k = 0; k < op.k; ++k)
      distances[k] = squared_distance(op.rows, op.x, i, op.centers + k * op.rows.dim);
    op.labels[i] = static_cast<int>(std::ranges::min_element(distances) - distances.begin());
  }
}
PARSIMONY_REFERENCE(Assign, compute)

template <class T>
static void compute(const UpdateCentersOf<T>& op) {
  const Index dim = op.rows.dim;
  std::vector<double> sums(op.k * dim);
  std::fill_n(op.counts, op.k, 0);
  for (int i = 0; i < op.rows.count; ++i) {
    ++op.counts[op.labels[i]];
    for (int d = 0; d < dim; ++d) sums[op.labels[i] * dim + d] += op.x[op.rows.offset(i, d)];
  }
  const double alpha = op.smoothing.alpha;
  for (Index k = 0; k < op.k; ++k) {
    op.hits[k] += op.counts[k];
    if (op.counts[k] == 0 && op.smoothing.empty == EmptyRule::keep) continue;
    for (Index at = k * dim; at < (k + 1) * dim; ++at) {
      const double mean = sums[at] / std::max(op.counts[k], 1);
      store(alpha * mean + (1 - alpha) * op.centers[at], op.centers[at]);
    }
  }
}
PARSIMONY_REFERENCE(UpdateCenters, compute)

template <class T>
static void compute(const ClusterPenaltyOf<T>& op) {
  double squares = 0;
  for (int i = 0; i < op.rows.count; ++i) {
    const float* center = op.centers + Index{op.labels[i]} * op.rows.dim;
    for (int d = 0; d < op.rows.dim; ++d) {
      const Index at = op.rows.offset(i, d);
      const double difference = double{op.x[at]} - center[d];
      squares += difference * difference;
      store(op.scale * difference, op.dx[at], op.write);
    }
  }
  store(squares / (2.0 * op.rows.size()), *op.penalty);
}
PARSIMONY_REFERENCE(ClusterPenalty, compute)

template <class T>
static void compute(const ClusterLossOf<T>& op) {
  run(op.assign);
  run(op.update);
  run(op.pull);
}
PARSIMONY_REFERENCE(ClusterLoss, compute)

void run(const NearestDistance& op) {
  for (int i = 0; i < op.rows.count; ++i) {
    const double distance = squared_distance(op.rows, op.x, i, op.center);
    if (op.first || distance < op.distances[i]) store(distance, op.distances[i]);
  }
}

void run(const DrawRow& op) {
  SeedCandidate best;
  for (int row = 0; row < op.count; ++row) {
    if (const SeedCandidate candidate = op.candidate(row); candidate.beats(best)) best = candidate;
  }
  *op.winner = best;
}

void run(const CopyRow& op) {
  for (int d = 0; d < op.rows.dim; ++d) op.to[d] = op.x[op.rows.offset(op.row, d)];
}

void run(const SeedCenters& op) {
  std::vector<float> distances(op.rows.count);
  op.in_pieces(distances.data(), [](const auto& piece) { run(piece); });
}

}  // namespace parsimony::reference
