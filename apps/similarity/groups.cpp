#include "apps/similarity/groups.h"

#include <algorithm>
#include <numeric>

namespace parsimony {
namespace {

// Its leaves are the points themselves or, in a large set, a thousand or more small clusters.
class WardTree {
 public:
  WardTree(Device& device, const Points& points, int most_groups, std::uint64_t seed) {
    const int leaves = std::max(1024, 2 * most_groups);
    leaf_of_ = points.count() <= std::max(leaves, 2048)
                   ? some_indices(points.count(), points.count(), seed)
                   : rough_clusters(device, points, leaves, seed);
    for (const std::vector<int>& members : members_of(leaf_of_))
      sizes_.push_back(static_cast<float>(members.size()));
    measure(device, means_of(points, leaf_of_));
    merge_all();
  }

  Labels cut(int k) const {
    Labels joined(sizes_.size());
    std::iota(joined.begin(), joined.end(), 0);
    for (const Merge& merge : merges_) {
      // Copies of one image stay together at any k.
      if (&merge - merges_.data() < std::ssize(joined) - k || merge.cost < 1e-5F)
        joined[merge.gone] = merge.kept;
    }
    for (int& leaf : joined) leaf = joined[leaf];  // a kept leaf comes before the one that it takes
    Labels labels = leaf_of_;
    for (int& label : labels) label = joined[label];
    return largest_first(std::move(labels));
  }

 private:
  struct Merge {
    int kept, gone;
    float cost;
  };

  void measure(Device& device, const Points& leaves) {
    costs_ = Points::zeros(leaves.count(), leaves.count());
    std::vector<float> squares(leaves.count());
    for (int i = 0; i < leaves.count(); ++i) squares[i] = dot(leaves[i], leaves[i]);
    for_each_product(device, leaves, leaves, [&](int i, std::span<const float> products) {
      for (int j = 0; j < i; ++j)
        costs_[i][j] = costs_[j][i] = sizes_[i] * sizes_[j] / (sizes_[i] + sizes_[j]) *
                                      std::max(squares[i] + squares[j] - 2 * products[j], 0.0F);
      costs_[i][i] = INFINITY;
    });
  }

  // Follows nearest neighbours until two are each other's, which can be merged in any order.
  void merge_all() {
    for (std::vector<int> chain; merges_.size() + 1 < sizes_.size();) {
      if (chain.empty()) chain.push_back(0);
      const std::span<const float> costs = costs_[chain.back()];
      const auto nearest = std::ranges::min_element(costs);
      if (chain.size() > 1 && costs[chain.end()[-2]] <= *nearest) {
        merge(std::min(chain.back(), chain.end()[-2]), std::max(chain.back(), chain.end()[-2]));
        chain.resize(chain.size() - 2);
      } else {
        chain.push_back(static_cast<int>(nearest - costs.begin()));
      }
    }
    std::ranges::stable_sort(merges_, {}, &Merge::cost);
  }

  // By Lance and Williams's formula.
  void merge(int kept, int gone) {
    const float cost = costs_[kept][gone], a = sizes_[kept], b = sizes_[gone];
    for (int other = 0; other < costs_.count(); ++other) {
      const float c = sizes_[other];
      costs_[kept][other] = costs_[other][kept] =
          ((a + c) * costs_[kept][other] + (b + c) * costs_[gone][other] - c * cost) / (a + b + c);
      costs_[other][gone] = INFINITY;
    }
    sizes_[kept] += b;
    merges_.push_back({kept, gone, cost});
  }

  Labels leaf_of_;
  std::vector<float> sizes_;
  Points costs_{1};
  std::vector<Merge> merges_;
};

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
  for (int iteration = 0; iteration < 30; ++iteration) {
    Labels next = largest_first(nearest_centers(device, points, means_of(points, labels)));
    if (next == labels || std::ranges::max(next) < std::ranges::max(labels)) break;
    labels = std::move(next);
  }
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
