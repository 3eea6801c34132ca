// Each point's nearest others, and what follows from them.
#pragma once

#include "apps/similarity/points.h"

namespace parsimony {

struct Neighbour {
  int point;
  float distance;
};
// Nearest first.
using Neighbours = std::vector<std::vector<Neighbour>>;

// Exact for up to 8,192 points. In a larger set, each is compared with the members of the eight
// clusters nearest to it, which have about 512 each.
Neighbours find_neighbours(Device& device, const Points& points, int count, std::uint64_t seed);

// Each point becomes the direction of the mean of itself and its neighbours, twice. They are no
// more than a third of one of `groups` equal groups, since more would blur the small ones away.
Points smoothed(const Points& points, const Neighbours& neighbours, int groups);

// Sets of near copies, each ascending, and the largest first.
std::vector<std::vector<int>> duplicates_among(const Neighbours& neighbours);

// The points whose neighbours are farthest, from the loneliest.
std::vector<int> outliers_among(const Neighbours& neighbours, int count);

}  // namespace parsimony
