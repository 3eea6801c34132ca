// Ward's tree, which merges whichever two clusters add least to the sum of squares. It gives every
// K at once, and finds small groups that random starts miss.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

class WardTree {
 public:
  // With over 2,048 points, the tree is built over small k-means clusters in their place.
  WardTree(Device& device, const Points& points, int most_groups, std::uint64_t seed = 0);

  // The largest cluster is number 0. Equal points stay together, so there may be fewer than k.
  Labels cut(int k) const;

 private:
  struct Merge {
    int into, gone;
    float cost;
  };

  void measure(Device& device, const Points& leaves);
  void merge_all();
  void merge(int into, int gone);

  Labels leaf_of_;
  std::vector<float> sizes_;
  Points costs_{1};
  std::vector<Merge> merges_;
};

}  // namespace parsimony
