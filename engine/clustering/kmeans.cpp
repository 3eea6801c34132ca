#include "engine/clustering/kmeans.h"

#include <numeric>

#include "engine/clustering/cluster_sums.h"
#include "engine/clustering/labeller.h"
#include "engine/clustering/seeding.h"
#include "engine/clustering/ward_seeds.h"
#include "engine/tensor.h"

namespace parsimony {
namespace {

template <class Key>
double entropy(const std::map<Key, Index>& counts, double total) {
  double sum = 0;
  for (const auto& [key, count] : counts) sum -= count / total * std::log(count / total);
  return sum;
}

void check_kmeans(const RowSource& rows, const KMeansOptions& options) {
  const int k = options.k;
  const bool only_labels = !options.start.empty() && options.max_iterations == 0;
  if (k < 1 || rows.count < (only_labels ? 1 : k))
    throw Error("k-means cannot make {} clusters from {} rows", k, rows.count);
  check_tensor_size(1.0 * k * rows.dim, fmt::format("{} centres of {} values", k, rows.dim));
  if (!options.start.empty() && std::ssize(options.start) != Index{k} * rows.dim)
    throw Error("{} values are not {} centres of {}", options.start.size(), k, rows.dim);
}

// A row has labels, moves, a distance and their copies. A centre has its sums, some copies of
// itself, and a line of each thread's products.
std::size_t bytes_to_iterate(std::size_t count, std::size_t dim, std::size_t k, std::size_t limbs) {
  return 40 * count + k * (dim * (8 * limbs + 16) + 1024);
}

}  // namespace

std::size_t kmeans_bytes(int count, int dim, const KMeansOptions& options, int limbs) {
  constexpr std::size_t for_cells = 24 << 20;
  const std::size_t to_seed =
      std::size_t{32} * count + for_cells +
      (rows_for_seeds(count, options.k) + options.k + std::min(count, 4096)) * (4 * dim + 64);
  return std::max(options.start.empty() ? to_seed : 0,
                  bytes_to_iterate(count, dim, options.k, limbs));
}

KMeans kmeans(Device& device, const RowSource& rows, const KMeansOptions& options) {
  check_kmeans(rows, options);
  const int k = options.k;
  const Limbs limbs = limbs_for(device, rows);
  if (const std::size_t need = kmeans_bytes(rows.count, rows.dim, options, limbs.count);
      need > options.memory)
    throw NeedsMemory(need - options.memory);
  const Buffer<float> centers(
      device, options.start.empty()
                  ? std::span<const float>(ward_seeds(device, rows, k, options.seed).values)
                  : options.start);
  ClusterSums sums(device, rows, k, limbs);
  Labeller labeller(device, rows, centers,
                    options.memory - bytes_to_iterate(rows.count, rows.dim, k, limbs.count),
                    options.code_width);
  Labels labels(rows.share().count, ClusterSums::unlabelled);
  for (int iteration = 0;; ++iteration) {
    const int updates_left = std::max(options.max_iterations - iteration, 0);
    // Means leave less off the axes than first centres may, so it is the second pass that plans,
    // and the first too only if it is long. A k-means can end early, so it counts on 20 at most.
    if (iteration == 1 ||
        (iteration == 0 && (1.0 * rows.count * k > 5e7 || options.code_width > 0)))
      labeller.plan(std::min(updates_left, 20) + 1);
    double moved = 0;
    labeller.pass([&](int at, const float* x, const Labels& nearest) {
      const std::span<int> before = std::span(labels).subspan(at, nearest.size());
      if (updates_left > 0) sums.move(x, before, nearest);
      moved += std::inner_product(before.begin(), before.end(), nearest.begin(), 0, std::plus{},
                                  std::not_equal_to{});
      std::ranges::copy(nearest, before.begin());
    });
    rows.world->sum({&moved, 1});
    if ((options.watch && !options.watch(rows.gather(labels))) || moved == 0 || updates_left == 0)
      return {{rows.dim, centers.download()},
              rows.gather(std::move(labels)),
              iteration,
              labeller.width()};
    if (options.progress) options.progress(iteration, static_cast<Index>(moved), centers);
    sums.write_means(centers.data());
  }
}

KMeans kmeans(Device& device, const Rows& rows, const float* x, const KMeansOptions& options) {
  if (rows.interleave == 1)
    return kmeans(device, RowSource::on(device, rows.count, rows.dim, x), options);
  const Buffer<float> contiguous(device, rows.size());
  device.run(Transpose{rows.groups(), rows.dim, rows.interleave, x, contiguous.data()});
  return kmeans(device, RowSource::on(device, rows.count, rows.dim, contiguous.data()), options);
}

KMeans kmeans(Device& device, const Points& points, const KMeansOptions& options) {
  check_tensor_size(static_cast<double>(points.values.size()), "the rows of a k-means");
  return kmeans(device, {points.count(), points.dim}, DeviceInput(device, points.values).data(),
                options);
}

Labels nearest_centers(Device& device, const Points& points, const Points& centers) {
  const int most = std::clamp((1 << 24) / points.dim, 1, 1 << 16);
  const DeviceInput all_centers(device, centers.values);
  const Buffer<int> nearest(device, most);
  Labels labels;
  for (int first = 0; first < points.count(); first += most) {
    const int count = std::min(most, points.count() - first);
    const DeviceInput block(device, points.rows(first, count));
    device.run(Assign{{count, points.dim},
                      centers.count(),
                      block.data(),
                      all_centers.data(),
                      nearest.data(),
                      true});
    std::ranges::copy(nearest.download(0, count), std::back_inserter(labels));
  }
  return labels;
}

Labels cluster_by_sample(Device& device, const Points& points, int k, std::uint64_t seed,
                         int iterations) {
  const Points sample = points.select(some_indices(points.count(), std::max(8 * k, 16384), seed));
  const Rows rows{sample.count(), sample.dim};
  const DeviceInput x(device, sample.values);
  const KMeans found = kmeans(device, rows, x.data(),
                              {.k = k,
                               .max_iterations = iterations,
                               .start = kmeans_plus_plus(device, rows, x.data(), k, seed)});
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
