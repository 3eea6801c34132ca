// One centre for each class, in a space where the spread within the classes is round. An image that
// is far from them all is like none of the classes. docs/unknown.md has the method.
#pragma once

#include "engine/network/model.h"
#include "models/fitted/whitening.h"

namespace parsimony {

struct ClassCenters {
  Points whitening{1};
  Points centers{1};                // whitened and of unit length, for the classes that have images
  std::vector<float> spreads = {};  // the mean distance of a class's images from its centre

  static ClassCenters of(Device& device, Points features, const Labels& labels);
  // Each image's cosine distance from its nearest centre, over the geometric mean of that class's
  // spread and the distance from the next two centres. So a loose class is allowed more, and an
  // image between two classes less.
  std::vector<float> novelty_of(Device& device, Points features) const;
};

// Makes the last layer choose the nearest such centre. `inputs` are what that layer reads.
void start_at_centers(const Model& model, const Points& inputs, const Labels& labels);

}  // namespace parsimony
