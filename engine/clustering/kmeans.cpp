#include "engine/clustering/kmeans.h"

#include "engine/clustering/seeding.h"
#include "engine/error.h"
#include "engine/tensor.h"

namespace parsimony {
namespace {

template <class Key>
double entropy(const std::map<Key, Index>& counts, double total) {
  double sum = 0;
  for (const auto& [key, count] : counts) sum -= count / total * std::log(count / total);
  return sum;
}

}  // namespace

KMeans kmeans(Device& device, const Rows& rows, const float* x, int k, std::uint64_t seed,
              int max_iterations) {
  if (k < 1 || k > rows.count)
    throw Error("k-means cannot make {} clusters from {} rows", k, rows.count);
  KMeans result{Buffer<float>(device, Index{k} * rows.dim), {}, 0};
  float* centers = result.centers.data();
  seed_centers(device, {rows, x}, std::vector<bool>(k, true), Random{seed}, centers);
  const Buffer<int> labels(device, rows.count), counts(device, k);
  const auto hits = Buffer<Index>::zeros(device, k);
  for (;; ++result.iterations) {
    device.run(Assign{rows, k, x, centers, labels.data()});
    const std::vector<int> before = std::exchange(result.labels, labels.download());
    if (before == result.labels || result.iterations == max_iterations) return result;
    device.run(UpdateCenters{
        rows, k, x, labels.data(), {.alpha = 1}, centers, counts.data(), hits.data()});
  }
}

double normalized_mutual_information(std::span<const int> a, std::span<const int> b) {
  if (a.empty() || a.size() != b.size())
    throw Error("NMI needs two labellings of the same rows, not {} and {} labels", a.size(),
                b.size());
  PairCounts counts;
  for (std::size_t i = 0; i < a.size(); ++i) ++counts[{a[i], b[i]}];
  return normalized_mutual_information(counts);
}

double normalized_mutual_information(const PairCounts& counts) {
  std::map<int, Index> of_a, of_b;
  double total = 0;
  for (const auto& [labels, count] : counts) {
    of_a[labels.first] += count;
    of_b[labels.second] += count;
    total += count;
  }
  const double separate = entropy(of_a, total) + entropy(of_b, total);
  return separate == 0 ? 1 : std::max(0.0, 2 * (separate - entropy(counts, total)) / separate);
}

}  // namespace parsimony
