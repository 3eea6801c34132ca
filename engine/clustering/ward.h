// Ward's tree, which merges whichever two clusters add least to the sum of squares. It gives every
// K at once, and finds small groups that random starts miss.
#pragma once

#include "engine/clustering/ward_merges.h"

namespace parsimony {

class WardTree {
 public:
  // With over 2,048 points, the tree is built over small k-means clusters in their place.
  WardTree(Device& device, const Points& points, int most_groups, std::uint64_t seed = 0);

  // The largest cluster is number 0. Equal points stay together, so there may be fewer than k.
  Labels cut(int k) const;

 private:
  Labels leaf_of_;
  std::vector<WardMerge> merges_;
};

}  // namespace parsimony
