// The operations of k-means on a trial's arrays.
#include "kernels/kmeans/codes.h"
#include "kernels/kmeans/sums.h"
#include "kernels/trials/trial.h"

namespace parsimony {

// The parts along the axes are exact sums, so every device rounds them to the same bytes.
void make_up(Trial& trial, Encode& op) {
  trial.place(op.access());
  trial.set_noise(op.x, 1);
  trial.set_noise(op.origin, 1);
  trial.set(op.axes, [&, seed = trial.next_seed()](Index i) {
    return (i / op.width + i % op.width) % op.width > 1 ? 0 : (seed.below(i, 2) - 0.5F) / 4;
  });
}

// Rows lie near centres, and the axes are the first columns.
void make_up(Trial& trial, AssignByCodes& op) {
  trial.place(op.access());
  const Assign& assign = op.assign;
  const int dim = assign.rows.dim;
  trial.set_noise(assign.centers, 1);
  trial.set(assign.x, [&, of_label = trial.next_seed(), of_row = trial.next_seed()](Index i) {
    return assign.centers[Index{of_label.below(i / dim, assign.k)} * dim + i % dim] +
           Trial::noise(of_row, i);
  });
  const std::vector<float> origin(dim);
  std::vector<float> axes(Index{dim} * op.width);
  for (Index j = 0; j < std::min(dim, op.width); ++j) axes[j * op.width + j] = 1;
  const auto encode = [&](int count, int levels, const float* x, const Codes& to) {
    run(trial.context(),
        Encode{count, dim, op.width, levels, x, origin.data(), axes.data(),
               const_cast<std::uint8_t*>(to.bytes), const_cast<float*>(to.lengths)});
  };
  encode(assign.rows.count, row_levels, assign.x, op.rows);
  encode(assign.k, center_levels, assign.centers, op.centers);
}

void make_up(Trial& trial, MoveRows& op) {
  op.limbs.top = 2, op.limbs.bits = 3;  // so that the first limbs all show
  trial.place(op.access());
  trial.set(op.starts, [&](Index cluster) { return cluster * 2 * op.count / op.k; });
  trial.set(op.moves, [&, seed = trial.next_seed()](Index i) {
    const int row = seed.below(i, op.count);
    return i % 3 == 2 ? ~row : row;
  });
}

void make_up(Trial& trial, MeansOfSums& op) {
  trial.place(op.access());
  trial.set(op.counts, [](Index cluster) { return (cluster + 1) % 4; });
}

void make_up(Trial& trial, CenterDistances& op) {
  trial.place(op.access());
  trial.set_labels(op.labels, op.k);
}

}  // namespace parsimony
