#include "engine/clustering/ward_merges.h"

#include <algorithm>
#include <numeric>

namespace parsimony {
namespace {

// Infinity marks a cluster that is gone, so a cost that overflows stops short of it.
float capped(float cost) { return cost < 1e37F ? cost : 1e37F; }

class Agglomeration {
 public:
  Agglomeration(Points distances, std::vector<float> sizes)
      : costs_(std::move(distances)), sizes_(std::move(sizes)), floors_(sizes_.size()) {
    for (int i = 0; i < count(); ++i) {
      float* const costs = costs_[i].data();
      const float size = sizes_[i];
#pragma omp simd
      for (int j = 0; j < i; ++j)
        costs[j] = capped(size * sizes_[j] / (size + sizes_[j]) * costs[j]);
      for (int j = 0; j < i; ++j) costs_[j][i] = costs[j];
      costs[i] = INFINITY;
    }
  }

  // Follows nearest neighbours until two are each other's, which can be merged in any order.
  std::vector<WardMerge> merge_all() {
    std::vector<WardMerge> merges;
    for (std::vector<int> chain; std::ssize(merges) + 1 < count();) {
      if (chain.empty()) chain.push_back(0);
      const int last = chain.back(), nearest = nearest_to(last);
      if (chain.size() > 1 && costs_[last][chain.end()[-2]] <= costs_[last][nearest]) {
        merges.push_back(merge(std::min(last, chain.end()[-2]), std::max(last, chain.end()[-2])));
        chain.resize(chain.size() - 2);
      } else {
        chain.push_back(nearest);
      }
    }
    return merges;
  }

 private:
  int count() const { return static_cast<int>(sizes_.size()); }

  int nearest_to(int cluster) const {
    const float *const costs = costs_[cluster].data(), *const floors = floors_.data();
    const int others = count();
    float least = INFINITY;
#pragma omp simd reduction(min : least)
    for (int j = 0; j < others; ++j) {
      const float cost = costs[j] + floors[j];
      least = cost < least ? cost : least;
    }
    int nearest = 0;
    while (costs[nearest] + floors[nearest] != least) ++nearest;
    return nearest;
  }

  // By Lance and Williams's formula.
  WardMerge merge(int into, int gone) {
    float* const costs = costs_[into].data();
    const float *const of_gone = costs_[gone].data(), *const sizes = sizes_.data();
    const float cost = costs[gone], a = sizes[into], b = sizes[gone];
    const int others = count();
#pragma omp simd
    for (int j = 0; j < others; ++j) {
      const float c = sizes[j];
      costs[j] = capped(((a + c) * costs[j] + (b + c) * of_gone[j] - c * cost) / (a + b + c));
    }
    costs[into] = floors_[gone] = INFINITY;
    for (int j = 0; j < others; ++j) costs_[j][into] = costs[j];
    sizes_[into] += b;
    return {into, gone, cost};
  }

  Points costs_;
  std::vector<float> sizes_;
  std::vector<float> floors_;  // 0, or infinity for a cluster that is gone
};

}  // namespace

std::vector<WardMerge> ward_merges(Points distances, std::vector<float> sizes) {
  std::vector<WardMerge> merges = Agglomeration(std::move(distances), std::move(sizes)).merge_all();
  std::ranges::stable_sort(merges, {}, &WardMerge::cost);
  return merges;
}

Labels joined_by(std::span<const WardMerge> merges, int count) {
  Labels joined(count);
  std::iota(joined.begin(), joined.end(), 0);
  for (const WardMerge& merge : merges) joined[merge.gone] = merge.into;
  for (int& cluster : joined) cluster = joined[cluster];  // each comes before those that it takes
  return joined;
}

}  // namespace parsimony
