// The pieces of k-means++. DrawRow answers on the host, so these never run inside a graph.
#pragma once

#include "kernels/cluster.h"
#include "kernels/random.h"

namespace parsimony {

// distances[i] = |x_i - center|^2 or, unless `first`, the lesser of that and its old value.
struct NearestDistance {
  Rows rows;
  const float *x, *center;
  bool first;
  float* distances;
};
PARSIMONY_KERNELS(NearestDistance)

// A row's ticket in the draw. The largest of weight / E, with E exponential, is a draw in
// proportion to the weights. Unlike a scan of the weights, a maximum is the same in any order.
struct Ticket {
  double weighted = -1;
  double uniform = 0;  // decides when every weight is zero
  int row = 0;

  PARSIMONY_HD static Ticket of(int row, float weight, Random random) {
    const double uniform = random.uniform(row);
    return {weight > 0 ? weight / -log(uniform) : 0, uniform, row};
  }
  PARSIMONY_HD bool beats(const Ticket& other) const {
    if (weighted != other.weighted) return weighted > other.weighted;
    return uniform != other.uniform ? uniform > other.uniform : row < other.row;
  }
};

// Draws a row in proportion to its weight; uniformly without weights. `winner` is host memory.
struct DrawRow {
  int count;
  int first;  // the number of row 0 in the global batch
  const float* weights;
  Random random;
  Ticket* winner;

  PARSIMONY_HD Ticket ticket(int row) const {
    return Ticket::of(first + row, weights ? weights[row] : 0, random);
  }
};
PARSIMONY_KERNELS(DrawRow)

struct CopyRow {
  Rows rows;
  const float* x;
  int row;
  float* to;
};
PARSIMONY_KERNELS(CopyRow)

}  // namespace parsimony
