// A classifier that reads the mean of each position's nearest centre. A logit is then the bias
// plus, for each cluster, its share of the positions times a fixed weight. In training the gradient
// passes straight back to the positions.
#pragma once

#include "engine/network/network.h"

namespace parsimony {

// A classifier's last layer that reads the mean over a layer's positions.
struct MeanHead {
  int layer;
  NodeId mean;
};
// Throws the reason why the network has none.
MeanHead mean_head_of(const Network& network);

// The centres are the parameter "<layer>.concepts", which no optimiser changes.
void classify_through_centers(Network& network, int k);

}  // namespace parsimony
