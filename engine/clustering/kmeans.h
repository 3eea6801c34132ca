// One-shot k-means on the clustering kernels, and the score of a clustering against labels.
#pragma once

#include "engine/device.h"

namespace parsimony {

struct KMeans {
  Buffer<float> centers;
  std::vector<int> labels;
  int iterations;
};

// Lloyd's algorithm from k-means++, until no label changes. x is device memory.
// Refuses more clusters than rows.
KMeans kmeans(Device& device, const Rows& rows, const float* x, int k, std::uint64_t seed = 0,
              int max_iterations = 100);

// 2 I(a; b) / (H(a) + H(b)), or 1 if both are constant.
double normalized_mutual_information(std::span<const int> a, std::span<const int> b);

// The same, from how many rows have each pair of labels.
using PairCounts = std::map<std::pair<int, int>, Index>;
double normalized_mutual_information(const PairCounts& counts);

}  // namespace parsimony
