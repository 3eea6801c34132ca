// Which images to label, and which labels to doubt. In `given`, -1 is no label.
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

}  // namespace parsimony
