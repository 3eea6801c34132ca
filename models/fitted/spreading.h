// Guesses for the images that have no labels, from the few that have. docs/groups.md has the
// method.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

struct Spread {
  Labels labels;
  std::vector<float> confidences;  // from 0 to 1: by how much the class leads the next
};

class Spreading {
 public:
  Spreading(Device& device, const Points& features);

  // In `given` and in the result, -1 is no label. A point stays without one if it is among the
  // `skipped`, or far from every label, or nearer to a skipped point that is unlike the labels.
  Labels spread(const Labels& given, const std::vector<int>& skipped = {}) const {
    return with_confidences(given, skipped).labels;
  }
  Spread with_confidences(const Labels& given, const std::vector<int>& skipped) const;

 private:
  Spread guesses(const std::vector<int>& labelled, const Labels& given) const;
  // Each point's cosine distance from the nearest of those.
  std::vector<float> distances_from(const std::vector<int>& some) const;
  // The usual distance from a labelled point to the nearest other of its class, and to the nearest
  // of another class. Either is 0 if there is none.
  struct Steps {
    float within, across;
  };
  Steps steps_between(const std::vector<int>& labelled, const Labels& given) const;

  Device& device_;
  Points directions_, whitened_;  // both of unit length
};

}  // namespace parsimony
