// k-means that starts from Ward's tree, which merges whichever two clusters add least to the sum of
// squares. That finds small groups which random starts miss, and gives every K at once.
#pragma once

#include "apps/similarity/neighbours.h"

namespace parsimony {

inline constexpr int max_groups = 2000;

// The largest is group 0. There are fewer than k if the points are too much alike.
Labels find_groups(Device& device, const Points& points, int k, std::uint64_t seed);

struct GroupCount {
  int k, most_tried;
  double silhouette;
};
// The largest K whose silhouette, on cosines, is within a twentieth of the best. Of two that are
// nearly as good the finer wins, since giving groups one name is easier than splitting one.
GroupCount choose_group_count(Device& device, const Points& points, const Neighbours& neighbours,
                              std::uint64_t seed);

}  // namespace parsimony
