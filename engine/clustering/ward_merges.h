// Ward's method: again and again, merge the two clusters that add least to the sum of squares.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

struct WardMerge {
  int into, gone;  // into < gone
  float cost;      // what it adds to the sum of squares
};

// All the merges of clusters with these sizes, from the cheapest. It reads the squared distances
// between their means from below the diagonal, so time and memory go as the square of their number.
std::vector<WardMerge> ward_merges(Points distances, std::vector<float> sizes);

// For each of `count` clusters, the lowest one that these merges join it to.
Labels joined_by(std::span<const WardMerge> merges, int count);

}  // namespace parsimony
