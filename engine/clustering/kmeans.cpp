#include "engine/clustering/kmeans.h"

#include "engine/clustering/seeding.h"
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

KMeans kmeans(Device& device, const Rows& rows, const float* x, const KMeansOptions& options) {
  const int k = options.k;
  if (k < 1 || k > rows.count)
    throw Error("k-means cannot make {} clusters from {} rows", k, rows.count);
  const Buffer<float> centers(device, Index{k} * rows.dim);
  if (options.start.empty()) {
    seed_centers(device, {rows, x}, std::vector<bool>(k, true), Random{options.seed},
                 centers.data());
  } else if (std::ssize(options.start) == centers.size()) {
    centers.upload(options.start);
  } else {
    throw Error("{} values are not {} centres of {}", options.start.size(), k, rows.dim);
  }
  const Buffer<int> nearest(device, rows.count), counts(device, k);
  const auto hits = Buffer<Index>::zeros(device, k);
  Labels labels;
  for (int iteration = 0;; ++iteration) {
    device.run(Assign{rows, k, x, centers.data(), nearest.data()});
    const Labels before = std::exchange(labels, nearest.download());
    if ((options.watch && !options.watch(labels)) || labels == before ||
        iteration >= options.max_iterations)
      return {{rows.dim, centers.download()}, labels, iteration};
    device.run(UpdateCenters{
        rows, k, x, nearest.data(), {.alpha = 1}, centers.data(), counts.data(), hits.data()});
  }
}

KMeans kmeans(Device& device, const Points& points, const KMeansOptions& options) {
  check_tensor_size(static_cast<double>(points.values.size()), "the rows of a k-means");
  return kmeans(device, {points.count(), points.dim}, DeviceInput(device, points.values).data(),
                options);
}

Labels nearest_centers(Device& device, const Points& points, const Points& centers) {
  constexpr int most = 4096;
  const DeviceInput all_centers(device, centers.values);
  const Buffer<int> nearest(device, most);
  Labels labels;
  for (int first = 0; first < points.count(); first += most) {
    const int count = std::min(most, points.count() - first);
    const DeviceInput block(device, points.rows(first, count));
    device.run(Assign{
        {count, points.dim}, centers.count(), block.data(), all_centers.data(), nearest.data()});
    std::ranges::copy(nearest.download(0, count), std::back_inserter(labels));
  }
  return labels;
}

Labels cluster_by_sample(Device& device, const Points& points, int k, std::uint64_t seed,
                         int iterations) {
  const Points sample = points.select(some_indices(points.count(), std::max(8 * k, 16384), seed));
  const KMeans found = kmeans(device, sample, {.k = k, .max_iterations = iterations, .seed = seed});
  return largest_first(nearest_centers(device, points, found.centers));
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
