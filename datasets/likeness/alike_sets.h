// Joins the sketches that pass a test into sets, without trying every pair.
#pragma once

#include <functional>

#include "datasets/likeness/sketch.h"

namespace parsimony {

// Sets of numbers that can be joined.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count);

  // A member that stands for the set.
  int find(int member) const;
  void join(int a, int b);

 private:
  std::vector<int> parents_, sizes_;
};

using Pairs = std::vector<std::pair<int, int>>;

// Starts from `sets`, and tries `hints` beside each sketch's likeliest few. A set that grows is
// tried again on those outside it, so a long burst becomes one set. keep(pairs) erases those that
// fail.
void join_alike(const std::vector<const Sketch*>& sketches, DisjointSets& sets, Pairs hints,
                const std::function<void(Pairs&)>& keep);

// Erases the pairs that fail, testing them in parallel.
void keep_pairs(Pairs& pairs, const std::function<bool(int, int)>& passes);

}  // namespace parsimony
