// The engine's one k-means, and the score of a clustering against labels.
//
//   Device device;
//   const Points points{.dim = 1, .values = {0, 1, 10, 11}};
//   const KMeans result = kmeans(device, points, {.k = 2});
//   fmt::print("{} and {}\n", result.centers[0][0], result.centers[1][0]);  // 0.5 and 10.5
#pragma once

#include "engine/clustering/points.h"
#include "engine/error.h"

namespace parsimony {

struct KMeansOptions {
  int k = 8;
  int max_iterations = 100;  // moves of the centres; it ends sooner if no label changes
  std::uint64_t seed = 0;
  std::vector<float> start = {};  // k centres, in place of k-means++
  // Sees each iteration's labels. Returning false ends the loop there.
  std::function<bool(const Labels&)> watch = {};
};

struct KMeans {
  Points centers;
  Labels labels;  // each row's nearest of those centres
  int iterations;
};

// Lloyd's algorithm. A centre that loses all its rows stays where it is. K above the number of rows
// is refused.
KMeans kmeans(Device& device, const Points& points, const KMeansOptions& options);
// The same for rows in any layout, on the device.
KMeans kmeans(Device& device, const Rows& rows, const float* x, const KMeansOptions& options);

Labels nearest_centers(Device& device, const Points& points, const Points& centers);
// Quicker on many points: k-means sees a sample, and then all go to their nearest centres. The
// largest cluster is number 0.
Labels cluster_by_sample(Device& device, const Points& points, int k, std::uint64_t seed,
                         int iterations = 10);

// 2 I(a; b) / (H(a) + H(b)), or 1 if both are constant.
double normalized_mutual_information(std::span<const int> a, std::span<const int> b);

// The same, from how many rows have each pair of labels.
using PairCounts = std::map<std::pair<int, int>, Index>;
double normalized_mutual_information(const PairCounts& counts);

}  // namespace parsimony
