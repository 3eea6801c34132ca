#include "engine/clustering/ward.h"

#include <algorithm>
#include <numeric>

#include "engine/clustering/kmeans.h"

namespace parsimony {

WardTree::WardTree(Device& device, const Points& points, int most_groups, std::uint64_t seed) {
  const int leaves = std::max(1024, 2 * most_groups);
  leaf_of_ = points.count() <= std::max(leaves, 2048)
                 ? some_indices(points.count(), points.count(), seed)
                 : cluster_by_sample(device, points, leaves, seed);
  for (const std::vector<int>& members : members_of(leaf_of_))
    sizes_.push_back(static_cast<float>(members.size()));
  measure(device, means_of(points, leaf_of_));
  merge_all();
}

Labels WardTree::cut(int k) const {
  Labels joined(sizes_.size());
  std::iota(joined.begin(), joined.end(), 0);
  for (const Merge& merge : merges_) {
    if (&merge - merges_.data() < std::ssize(joined) - k || merge.cost < 1e-5F)
      joined[merge.gone] = merge.into;
  }
  for (int& leaf : joined) leaf = joined[leaf];  // a leaf comes before those that it takes
  Labels labels = leaf_of_;
  for (int& label : labels) label = joined[label];
  return largest_first(std::move(labels));
}

void WardTree::measure(Device& device, const Points& leaves) {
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
void WardTree::merge_all() {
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
void WardTree::merge(int into, int gone) {
  const float cost = costs_[into][gone], a = sizes_[into], b = sizes_[gone];
  for (int other = 0; other < costs_.count(); ++other) {
    const float c = sizes_[other];
    costs_[into][other] = costs_[other][into] =
        ((a + c) * costs_[into][other] + (b + c) * costs_[gone][other] - c * cost) / (a + b + c);
    costs_[other][gone] = INFINITY;
  }
  sizes_[into] += b;
  merges_.push_back({into, gone, cost});
}

}  // namespace parsimony
