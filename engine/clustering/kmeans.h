// The engine's one k-means, and the score of a clustering against labels.
//
//   Device device;
//   const Points points{.dim = 1, .values = {0, 1, 10, 11}};
//   const KMeans result = kmeans(device, points, {.k = 2});
//   fmt::print("{} and {}\n", result.centers[0][0], result.centers[1][0]);  // 0.5 and 10.5
#pragma once

#include "engine/clustering/row_source.h"
#include "engine/error.h"

namespace parsimony {

struct KMeansOptions {
  int k = 8;
  int max_iterations = 100;  // moves of the centres; it ends sooner if no label changes
  std::uint64_t seed = 0;
  std::vector<float> start = {};  // k centres; by default those of ward_seeds.h
  // Sees each iteration's labels. Returning false ends the loop there.
  std::function<bool(const Labels&)> watch = {};
  // Called before each move of the centres, with the number of moves so far. A k-means that starts
  // from these centres goes on as this one does, to the bit.
  std::function<void(int iterations, Index rows_moved, const Buffer<float>& centers)> progress = {};
  std::size_t memory = SIZE_MAX;  // in bytes, apart from the rows; see kmeans_bytes
  int code_width = 0;             // a multiple of 32; by default a trial decides (see labeller.h)
};

struct KMeans {
  Points centers;
  Labels labels;  // each row's nearest of those centres
  int iterations;
  int code_width;  // at the end; 0 without codes
};

// Lloyd's algorithm. A label is the nearest centre as float64 finds it, and a centre is the mean of
// its rows' exact sum, so no result depends on the threads, the processes or the size of a block. A
// centre that loses all its rows stays where it is. K above the number of rows is refused.
KMeans kmeans(Device& device, const Points& points, const KMeansOptions& options);
// The same for rows in any layout, on the device.
KMeans kmeans(Device& device, const Rows& rows, const float* x, const KMeansOptions& options);
// The same for rows that come in blocks, and may be shared among processes. Each gets all the
// labels.
KMeans kmeans(Device& device, const RowSource& rows, const KMeansOptions& options);

class NeedsMemory : public Error {
 public:
  explicit NeedsMemory(std::size_t more)
      : Error("this k-means needs {} bytes more than it may take", more), more_bytes(more) {}
  std::size_t more_bytes;
};

// The memory that a k-means cannot do without. Rows of very different sizes need more limbs.
std::size_t kmeans_bytes(int count, int dim, const KMeansOptions& options, int limbs = 3);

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
