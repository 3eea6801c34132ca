#include "models/fitted/groups.h"

#include <algorithm>
#include <numeric>

#include "engine/clustering/kmeans.h"
#include "engine/clustering/ward.h"

namespace parsimony {
namespace {

// The mean of (b - a) / max(a, b), where a is a point's mean of 1 - cosine over the rest of its own
// group, and b is the least such mean over another group.
double silhouette_of(Device& device, const Points& points, const Labels& labels) {
  const std::vector<std::vector<int>> members = members_of(labels);
  double sum = 0;
  for_each_product(device, points, means_of(points, labels),
                   [&](int i, std::span<const float> cosines) {
                     const auto size = static_cast<float>(members[labels[i]].size());
                     float other = INFINITY;
                     for (int group = 0; group < std::ssize(cosines); ++group)
                       other = group == labels[i] ? other : std::min(other, 1 - cosines[group]);
                     if (size == 1 || std::isinf(other)) return;
                     const float own = (1 - cosines[labels[i]]) * size / (size - 1);
                     sum += (other - own) / std::max({other, own, 1e-6F});
                   });
  return sum / points.count();
}

}  // namespace

Labels find_groups(Device& device, const Points& points, int k, std::uint64_t seed) {
  Labels labels = WardTree(device, points, k, seed).cut(k);
  const Points start = means_of(points, labels);
  // The groups are ranked again after each iteration, so those of one size stay in their order.
  Labels rank(start.count());
  std::iota(rank.begin(), rank.end(), 0);
  const auto accept = [&](const Labels& nearest) {
    Labels next(nearest.size());
    std::ranges::transform(nearest, next.begin(), [&](int center) { return rank[center]; });
    next = largest_first(std::move(next));
    if (std::ranges::max(next) + 1 < start.count()) return false;  // a group would be lost
    for (std::size_t i = 0; i < next.size(); ++i) rank[nearest[i]] = next[i];
    labels = std::move(next);
    return true;
  };
  kmeans(device, points,
         {.k = start.count(), .max_iterations = 29, .start = start.values, .watch = accept});
  return labels;
}

GroupCount choose_group_count(Device& device, const Points& points, const Neighbours& neighbours,
                              std::uint64_t seed) {
  const int most = std::clamp(points.count() / 3, std::min(2, points.count()), 500);
  const WardTree tree(device,
                      smoothed(points, neighbours, static_cast<int>(std::sqrt(points.count()))),
                      most, seed);
  const std::vector<int> sample = some_indices(points.count(), 5000, seed);
  const Points sampled = points.select(sample);
  GroupCount choice{1, most, 0};
  double best = 0;
  for (int k = 2; k <= most; k += 1 + k / 40) {
    const Labels all = tree.cut(k);
    Labels labels(sample.size());
    std::ranges::transform(sample, labels.begin(), [&](int i) { return all[i]; });
    const double silhouette = silhouette_of(device, sampled, largest_first(labels));
    best = std::max(best, silhouette);
    if (silhouette > 0.95 * best) choice = {std::ranges::max(all) + 1, most, silhouette};
  }
  return choice;
}

}  // namespace parsimony
