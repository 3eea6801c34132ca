// The clustering operations on a trial's arrays.
#include "kernels/seeding.h"
#include "kernels/soft.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

// Rows lie round their centres, some way from the origin. Among rows of pure noise every centre
// would be nearly as close as the best, which activations never are. Short rows do come near ties,
// but their distances are exact. The last centre is the first again, so some rows tie outright.
template <class T>
void set_rows_round_centers(Trial& trial, const Rows& rows, int k, const T* x,
                            const float* centers) {
  const Random of_center = trial.next_seed(), of_label = trial.next_seed(),
               of_row = trial.next_seed();
  const Index distinct = Index{k > 2 ? k - 1 : k} * rows.dim;
  trial.set(centers, [&](Index i) { return 1 + Trial::noise(of_center, i % distinct); });
  trial.set(x, [&](Index i) {
    const Index row = i / rows.group_size() * rows.interleave + i % rows.interleave,
                column = i / rows.interleave % rows.dim;
    return centers[Index{of_label.below(row, k)} * rows.dim + column] +
           static_cast<float>(of_row.below(i, 57) - 28) / 64;
  });
}

template <class T>
void make_up_assign(Trial& trial, AssignOf<T>& op) {
  trial.place(op.access());
  set_rows_round_centers(trial, op.rows, op.k, op.x, op.centers);
}

// In a step these may be so small that a wrong result would not show.
constexpr float visible_alpha = 0.9F, visible_scale = 0.5F;

template <class T>
void make_up_update(Trial& trial, UpdateCentersOf<T>& op) {
  op.smoothing.alpha = visible_alpha;
  trial.place(op.access());
  trial.set_labels(op.labels, std::max(op.k - 1, 1));  // so that one cluster is empty
}

template <class T>
void make_up_penalty(Trial& trial, ClusterPenaltyOf<T>& op) {
  op.scale = visible_scale;
  trial.place(op.access());
  trial.set_labels(op.labels, op.k);
}

template <class T>
void make_up_loss(Trial& trial, ClusterLossOf<T>& op) {
  op.update.smoothing.alpha = visible_alpha;
  op.pull.scale = visible_scale;
  trial.place(op.access());
  set_rows_round_centers(trial, op.assign.rows, op.assign.k, op.assign.x, op.assign.centers);
}

void set_weights(Trial& trial, const SoftClusters& clusters) {
  trial.set(clusters.weights, [](Index k) { return k % 7 == 1 ? 0 : 1 + k % 3; });
}

}  // namespace

PARSIMONY_MAKE_UP(Assign, make_up_assign)
PARSIMONY_MAKE_UP(UpdateCenters, make_up_update)
PARSIMONY_MAKE_UP(ClusterPenalty, make_up_penalty)
PARSIMONY_MAKE_UP(ClusterLoss, make_up_loss)

// Two rows of noise are about 2 dim apart, so some of the old distances stay and most do not.
void make_up(Trial& trial, NearestDistance& op) {
  trial.place(op.access());
  trial.set(op.distances, [&](Index i) { return op.rows.dim * (i % 3 == 1 ? 1 : 16); });
}

void make_up(Trial& trial, DrawRow& op) {
  const auto winner = std::make_shared<SeedCandidate>();
  op.winner = winner.get();
  trial.answer = [winner] { return std::exchange(winner->row, -1); };
  trial.place(op.access());
  trial.set_noise(op.weights, 1, 2);
}

// Forty centres take every path that more would.
void make_up(Trial& trial, SeedCenters& op) {
  const bool keeps_any = op.keeps_any();
  op.replace.resize(std::min<std::size_t>(op.replace.size(), 40));
  for (std::size_t k = 0; k < op.replace.size(); ++k) op.replace[k] = !keeps_any || k % 3 != 0;
  op.random = trial.next_seed();
  trial.place(op.access());
  trial.set_noise(op.x, 1);
  trial.set_noise(op.centers, 1);
}

void make_up(Trial& trial, SoftAssign& op) {
  op.temperature = 16;  // at which every centre has a share of each row
  trial.place(op.access());
  set_rows_round_centers(trial, {op.rows, op.dim}, op.k, op.x, op.centers);
}

void make_up(Trial& trial, SoftUpdate& op) {
  op.clusters.smoothing.alpha = visible_alpha;
  op.scale = visible_scale;
  trial.place(op.access());
  set_weights(trial, op.clusters);
  trial.set(op.cost, [&](Index) { return 10 * (op.clusters.size() + 3); });
  trial.set_labels(op.counts, 100);
}

void make_up(Trial& trial, SoftUpdateBackward& op) {
  op.clusters.smoothing.alpha = visible_alpha;
  op.scale = visible_scale;
  trial.place(op.access());
  set_weights(trial, op.clusters);
}

}  // namespace parsimony
