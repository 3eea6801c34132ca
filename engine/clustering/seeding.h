// k-means++: each new centre is a row drawn in proportion to its squared distance from the nearest
// centre so far.
#pragma once

#include "engine/distributed/communicator.h"

namespace parsimony {

// This process's rows, and where they start among the rows of all the processes.
struct LocalRows {
  Rows rows;
  const float* x;
  int first = 0;
};

// Draws the centres for which `replace` is true, one after another, from all the processes' rows.
void seed_centers(Device& device, const LocalRows& local, const std::vector<bool>& replace,
                  Random random, float* centers, Communicator& world = Communicator::solo());

// k centres for rows on the device, as the start of a k-means.
std::vector<float> kmeans_plus_plus(Device& device, const Rows& rows, const float* x, int k,
                                    std::uint64_t seed);

}  // namespace parsimony
