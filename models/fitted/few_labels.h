// Which images to label, which labels to doubt, and how to spread them. In `given`, -1 is no label.
#pragma once

#include "models/fitted/neighbourhoods.h"

namespace parsimony {

// The most typical member of each of `count` clusters. With labels there are more clusters, and
// those are taken that are large and far from any label. Copies of an image are asked for once.
std::vector<int> choose_questions(Device& device, const Points& points,
                                  const Neighbours& neighbours, const Labels& given, int count,
                                  std::uint64_t seed);

struct Contradiction {
  int point, rival;
};
// Labels that most of the labelled images close by disagree with.
std::vector<Contradiction> contradicted_labels(Device& device, const Points& points,
                                               const Neighbours& neighbours, const Labels& given,
                                               std::uint64_t seed);

// Soft k-means with a centre at each labelled point, which stays in its own cluster. Every other
// point takes the class that has most of its weight.
Labels spread_labels(Device& device, const Points& points, const Labels& given);

}  // namespace parsimony
