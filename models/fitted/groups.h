// Groups of images: k-means on their normalised features, started from Ward's tree.
#pragma once

#include "models/fitted/neighbourhoods.h"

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
