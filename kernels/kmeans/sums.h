// The sums of k-means, in float64. A cluster's sum is exact, so rows can join and leave it in any
// order, on any number of processes, and it is still the sum of its members.
#pragma once

#include "kernels/cluster.h"

namespace parsimony {

// bits[0] and bits[1] become the largest magnitude and the least above zero, as float32's bits. A
// NaN is larger than infinity, and without any value above zero the least is INT32_MAX.
struct MagnitudeRange {
  Index count;
  const float* x;
  int* bits;

  Access access() const { return Access().reads(x, count).writes(bits, 2); }
};
PARSIMONY_KERNELS(MagnitudeRange)

// A value below 2^top is cut into limbs of `bits` bits each, which have separate sums. Those have
// bits to spare for every row, and so never round. The last limb is all that the others leave.
struct Limbs {
  int count, top, bits;

  // Adding this and taking it away again rounds a value to a limb's last bit.
  PARSIMONY_HD double rounder(int limb) const { return ldexp(1.5, 52 + top - bits * (limb + 1)); }
  // Takes a limb off `rest`.
  PARSIMONY_HD static double cut(double& rest, double rounder) {
    const double limb = (rest + rounder) - rounder;
    rest -= limb;
    return limb;
  }
};

// Cluster c's moves are those from starts[c] up to starts[c + 1]. A move i >= 0 adds row i to its
// sum, and ~i takes that row away.
struct MoveRows {
  int count, dim, k;
  Limbs limbs;
  const float* x;
  const int *starts, *moves;  // k + 1, and room for 2 * count
  double* sums;               // k x limbs x dim

  PARSIMONY_HD static int row_of(int move) { return move < 0 ? ~move : move; }
  PARSIMONY_HD void move_column(Index cluster, Index column) const {
    for (int at = starts[cluster]; at < starts[cluster + 1]; ++at) {
      const float value = x[Index{row_of(moves[at])} * dim + column];
      double rest = moves[at] < 0 ? -value : value;
      double* sum = sums + cluster * limbs.count * dim + column;
      for (int limb = 0; limb + 1 < limbs.count; ++limb, sum += dim)
        *sum += Limbs::cut(rest, limbs.rounder(limb));
      *sum += rest;
    }
  }

  Access access() const {
    return Access()
        .reads(x, Index{count} * dim)
        .reads(starts, k + 1)
        .reads(moves, Index{2} * count)
        .writes(sums, Index{k} * limbs.count * dim);
  }
};
PARSIMONY_KERNELS(MoveRows)
PARSIMONY_TRIAL(MoveRows)

// centers[c] = sums[c] / counts[c]. A centre whose count is 0 stays.
struct MeansOfSums {
  int k, dim, limbs;
  const double* sums;
  const int* counts;
  float* centers;

  PARSIMONY_HD void mean_of_column(Index cluster, Index column) const {
    if (counts[cluster] == 0) return;
    double sum = 0;
    for (int limb = 0; limb < limbs; ++limb) sum += sums[(cluster * limbs + limb) * dim + column];
    centers[cluster * dim + column] = static_cast<float>(sum / counts[cluster]);
  }

  Access access() const {
    return Access()
        .reads(sums, Index{k} * limbs * dim)
        .reads(counts, k)
        .writes(centers, Index{k} * dim);
  }
};
PARSIMONY_KERNELS(MeansOfSums)
PARSIMONY_TRIAL(MeansOfSums)

// distances[i] = |x_i - centers[labels[i]]|^2.
struct CenterDistances {
  int count, dim, k;
  const float *x, *centers;
  const int* labels;
  double* distances;

  Access access() const {
    return Access()
        .reads(x, Index{count} * dim)
        .reads(centers, Index{k} * dim)
        .reads(labels, count)
        .writes(distances, count);
  }
};
PARSIMONY_KERNELS(CenterDistances)
PARSIMONY_TRIAL(CenterDistances)

}  // namespace parsimony
