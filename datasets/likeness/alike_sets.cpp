#include "datasets/likeness/alike_sets.h"

#include <numeric>
#include <set>

#include "datasets/files/in_parallel.h"
#include "datasets/likeness/sketch_index.h"

namespace parsimony {

DisjointSets::DisjointSets(std::size_t count) : parents_(count), sizes_(count, 1) {
  std::iota(parents_.begin(), parents_.end(), 0);
}

int DisjointSets::find(int member) const {
  while (parents_[member] != member) member = parents_[member];
  return member;
}

void DisjointSets::join(int a, int b) {
  a = find(a), b = find(b);
  if (a == b) return;
  if (sizes_[a] < sizes_[b]) std::swap(a, b);
  parents_[b] = a;
  sizes_[a] += sizes_[b];
}

void keep_pairs(Pairs& pairs, const std::function<bool(int, int)>& passes) {
  in_parallel(pairs.size(), {}, [&](int i) {
    if (!passes(pairs[i].first, pairs[i].second)) pairs[i].first = -1;
  });
  std::erase_if(pairs, [](const auto& pair) { return pair.first < 0; });
}

void join_alike(const std::vector<const Sketch*>& sketches, DisjointSets& sets, Pairs hints,
                const std::function<void(Pairs&)>& keep) {
  const SketchIndex index(sketches);
  std::vector<int> seekers(sketches.size());
  std::iota(seekers.begin(), seekers.end(), 0);
  std::set<std::pair<int, int>> tried;
  for (Pairs pairs = std::move(hints); !seekers.empty(); pairs.clear()) {
    std::vector<std::vector<int>> found(seekers.size());
    in_parallel(seekers.size(), {}, [&](int i) {
      found[i] = index.candidates(*sketches[seekers[i]], [&](int other) {
        return sets.find(other) != sets.find(seekers[i]);
      });
    });
    for (std::size_t i = 0; i < seekers.size(); ++i) {
      for (const int other : found[i]) pairs.emplace_back(seekers[i], other);
    }
    for (auto& [a, b] : pairs) {
      if (a > b) std::swap(a, b);
    }
    std::erase_if(pairs, [&](const auto& pair) {
      return sets.find(pair.first) == sets.find(pair.second) || !tried.insert(pair).second;
    });
    keep(pairs);
    std::set<int> joined;
    for (const auto& [a, b] : pairs) {
      sets.join(a, b);
      joined.insert({a, b});
    }
    seekers.assign(joined.begin(), joined.end());
  }
}

}  // namespace parsimony
