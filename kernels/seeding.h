// k-means++, whole and in pieces. The pieces serve several processes, which must agree on each
// draw; DrawRow answers on the host, so it never runs inside a graph.
#pragma once

#include <utility>
#include <vector>

#include "kernels/cluster.h"
#include "kernels/random.h"

namespace parsimony {

// distances[i] = |x_i - center|^2 or, unless `first`, the lesser of that and its old value.
struct NearestDistance {
  Rows rows;
  const float *x, *center;
  bool first;
  float* distances;

  auto path() const { return std::tuple{rows.interleave, first}; }
  Access access() const {
    return Access().reads(x, rows.size()).reads(center, rows.dim).writes(distances, rows.count);
  }
};
PARSIMONY_KERNELS(NearestDistance)
PARSIMONY_TRIAL(NearestDistance)

// A row's candidate in the draw. The largest of weight / E, with E exponential, is a draw in
// proportion to the weights. Unlike a scan of the weights, a maximum is the same in any order.
struct SeedCandidate {
  double weighted = -1;
  double uniform = 0;  // decides when every weight is zero
  int row = 0;

  PARSIMONY_HD static SeedCandidate of(int row, float weight, Random random) {
    const double uniform = random.uniform(row);
    return {weight > 0 ? weight / -log(uniform) : 0, uniform, row};
  }
  PARSIMONY_HD bool beats(const SeedCandidate& other) const {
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
  SeedCandidate* winner;

  PARSIMONY_HD SeedCandidate candidate(int row) const {
    return SeedCandidate::of(first + row, weights ? weights[row] : 0, random);
  }

  auto path() const { return std::tuple{count}; }
  Access access() const { return Access().reads(weights, count); }
};
PARSIMONY_KERNELS(DrawRow)
PARSIMONY_TRIAL(DrawRow)

struct CopyRow {
  Rows rows;
  const float* x;
  int row;
  float* to;

  auto path() const { return std::tuple{rows.interleave}; }
  Access access() const { return Access().reads(x, rows.size()).writes(to, rows.dim); }
};
PARSIMONY_KERNELS(CopyRow)

// Replaces the marked centres by rows of x, in order. Draw k uses random.fork(k), and weighs each
// row by its squared distance from the nearest centre that is kept or already drawn.
struct SeedCenters {
  Rows rows;
  const float* x;
  std::vector<bool> replace;
  Random random;
  float* centers;

  // Calls measure(centre, whether it is the first) and draw(centre, whether any is measured).
  template <class Measure, class Draw>
  void in_order(const Measure& measure, const Draw& draw) const {
    std::vector<int> unmeasured;
    for (int k = 0; k < std::ssize(replace); ++k) {
      if (!replace[k]) unmeasured.push_back(k);
    }
    bool measured = false;
    for (int k = 0; k < std::ssize(replace); ++k) {
      if (!replace[k]) continue;
      for (const int known : std::exchange(unmeasured, {k}))
        measure(known, !std::exchange(measured, true));
      draw(k, measured);
    }
  }
  // The same as a sequence of the pieces, given run(piece) and room for the distances.
  template <class Run>
  void in_pieces(float* distances, const Run& run) const {
    in_order(
        [&](int k, bool first) {
          run(NearestDistance{rows, x, center(k), first, distances});
        },
        [&](int k, bool weighted) {
          SeedCandidate winner;
          run(DrawRow{rows.count, 0, weighted ? distances : nullptr, random.fork(k), &winner});
          run(CopyRow{rows, x, winner.row, center(k)});
        });
  }
  float* center(Index k) const { return centers + k * rows.dim; }
  bool keeps_any() const {
    return std::find(replace.begin(), replace.end(), false) != replace.end();
  }

  // What another process needs to try it, without the list.
  struct Plain {
    Rows rows;
    const float* x;
    int k;
    bool keeps_any;
    float* centers;

    operator SeedCenters() const {
      std::vector<bool> replace(k, true);
      replace[0] = !keeps_any;
      return {rows, x, replace, {}, centers};
    }
  };
  Plain plain() const { return {rows, x, static_cast<int>(replace.size()), keeps_any(), centers}; }

  auto path() const { return std::tuple{rows.count, rows.interleave, keeps_any()}; }
  Access access() const {
    return Access().reads(x, rows.size()).writes(centers, std::ssize(replace) * rows.dim);
  }
};
PARSIMONY_KERNELS(SeedCenters)
PARSIMONY_TRIAL(SeedCenters)

}  // namespace parsimony
