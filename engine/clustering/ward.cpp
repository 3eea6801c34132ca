#include "engine/clustering/ward.h"

#include <algorithm>

#include "engine/clustering/kmeans.h"

namespace parsimony {

WardTree::WardTree(Device& device, const Points& points, int most_groups, std::uint64_t seed) {
  const int most_leaves = std::max(1024, 2 * most_groups);
  leaf_of_ = points.count() <= std::max(most_leaves, 2048)
                 ? some_indices(points.count(), points.count(), seed)
                 : cluster_by_sample(device, points, most_leaves, seed);
  std::vector<float> sizes;
  for (const std::vector<int>& members : members_of(leaf_of_))
    sizes.push_back(static_cast<float>(members.size()));
  const Points leaves = means_of(points, leaf_of_);
  Points distances = Points::zeros(leaves.count(), leaves.count());
  std::vector<float> squares(leaves.count());
  for_each_product(device, leaves, leaves, [&](int i, std::span<const float> products) {
    squares[i] = dot(leaves[i], leaves[i]);
    for (int j = 0; j < i; ++j)
      distances[i][j] = std::max(squares[i] + squares[j] - 2 * products[j], 0.0F);
  });
  merges_ = ward_merges(std::move(distances), std::move(sizes));
}

Labels WardTree::cut(int k) const {
  const int leaves = static_cast<int>(merges_.size()) + 1;
  int made = std::max(leaves - k, 0);
  while (made < leaves - 1 && merges_[made].cost < 1e-5F) ++made;
  const Labels joined = joined_by(std::span(merges_).first(made), leaves);
  Labels labels = leaf_of_;
  for (int& label : labels) label = joined[label];
  return largest_first(std::move(labels));
}

}  // namespace parsimony
