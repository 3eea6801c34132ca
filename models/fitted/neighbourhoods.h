// What follows from each image's nearest neighbours.
#pragma once

#include "engine/clustering/neighbours.h"

namespace parsimony {

// Each point becomes the direction of the mean of itself and its neighbours, twice. They are no
// more than a third of one of `groups` equal groups, since more would blur the small ones away.
Points smoothed(const Points& points, const Neighbours& neighbours, int groups);

// Near neighbours are mostly of one class, so the ways in which they differ should count less.
Points whitened_by_neighbours(Device& device, const Points& points);

// The points with the highest outlier scores, which are the sums of their neighbours' distances.
std::vector<int> outliers_among(const Neighbours& neighbours, int count);

}  // namespace parsimony
