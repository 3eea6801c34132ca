// Training images whose labels may be wrong. A network learns even those by heart, so its mistakes
// are few; but such an image's features stay nearer to its true class than others' do.
#pragma once

#include "models/features/trained_model.h"

namespace parsimony {

struct DoubtfulLabel {
  int image, rival;  // the class that the network takes it for, or else the nearest other one
  bool mistaken;
  // The cosine to the mean of the rest of its class, less that to the nearest other mean.
  float margin;
};

// The network's mistakes and then the other images whose margin is negative, each by margin.
std::vector<DoubtfulLabel> doubtful_labels(const TrainedModel& trained, const Images& images,
                                           std::size_t most);

}  // namespace parsimony
