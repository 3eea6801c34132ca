#include "models/fitted/patch_centers.h"

#include <optional>

#include "engine/clustering/kmeans.h"
#include "engine/clustering/neighbours.h"

namespace parsimony {
namespace {

constexpr int patches_at_once = 8192;

Points streamed_centers(Device& device, const PatchSource& source, const std::vector<int>& patches,
                        int k, std::uint64_t seed) {
  Points block{source.dim};
  std::optional<DeviceInput> on_device;
  const RowSource rows{.count = static_cast<int>(patches.size()),
                       .dim = source.dim,
                       .block = patches_at_once,
                       .read =
                           [&](int first, int count) {
                             block = source.select(std::span(patches).subspan(first, count));
                             return on_device.emplace(device, block.values).data();
                           },
                       .select =
                           [&](std::span<const int> some) {
                             std::vector<int> numbers;
                             for (const int i : some) numbers.push_back(patches[i]);
                             return source.select(numbers);
                           }};
  KMeansOptions options{.k = std::max(k, 1), .max_iterations = 10, .seed = seed};
  options.memory = kmeans_bytes(rows.count, rows.dim, options, 8) + (16 << 20);
  return unit_length(kmeans(device, rows, options).centers);
}

}  // namespace

// k-means spends its centres where the patches are many, and a rare but good patch, such as one at
// a corner, would then look like a defect. So most centres go to the tenth that it serves worst.
Points fit_patch_centers(Device& device, const PatchSource& source, const std::vector<int>& patches,
                         std::uint64_t seed) {
  constexpr int for_all = 256, for_rare = 768;
  const int count = static_cast<int>(patches.size());
  Points centers = streamed_centers(device, source, patches, std::min(for_all, count / 8), seed);
  std::vector<std::pair<float, int>> by_distance;
  for (int first = 0; first < count; first += patches_at_once) {
    const auto some = std::span(patches).subspan(first, std::min(patches_at_once, count - first));
    const PatchMatches matches = PatchMatches::of(device, source.select(some), centers);
    for (std::size_t i = 0; i < some.size(); ++i)
      by_distance.emplace_back(matches.distances[i], some[i]);
  }
  std::ranges::sort(by_distance, std::greater{});
  std::vector<int> rare(ceil_div(count, 10));
  for (std::size_t i = 0; i < rare.size(); ++i) rare[i] = by_distance[i].second;
  std::ranges::sort(rare);
  const Points more = streamed_centers(device, source, rare, std::min(for_rare, count / 20), seed);
  centers.values.insert(centers.values.end(), more.values.begin(), more.values.end());
  return centers;
}

PatchMatches PatchMatches::of(Device& device, const Points& patches, const Points& centers) {
  PatchMatches matches{nearest_centers(device, patches, centers), {}};
  for (int i = 0; i < patches.count(); ++i)
    matches.distances.push_back(std::max(1 - dot(patches[i], centers[matches.centers[i]]), 0.0F));
  return matches;
}

float PatchMatches::score() const {
  const std::vector<int> worst =
      top_k(distances, ceil_div(static_cast<int>(distances.size()), 100));
  float sum = 0;
  for (const int patch : worst) sum += distances[patch];
  return sum / static_cast<float>(worst.size());
}

}  // namespace parsimony
