#include "models/fitted/spreading.h"

#include <set>

#include "datasets/files/median.h"
#include "datasets/splits.h"
#include "models/fitted/neighbourhoods.h"
#include "models/fitted/whitening.h"

namespace parsimony {

Spreading::Spreading(Device& device, const Points& features)
    : device_(device),
      directions_(unit_length(narrowed(features))),
      whitened_(whitened_by_neighbours(device, normalize(narrowed(features)))) {}

// Kernel ridge regression. Its cost is cubic in the labels, so of very many it takes some of each
// class.
Spread Spreading::guesses(const std::vector<int>& labelled, const Labels& given) const {
  constexpr float ridge = 0.01F;
  const auto likeness = [](float cosine) { return std::exp(cosine - 1); };
  Labels labels(labelled.size());
  std::ranges::transform(labelled, labels.begin(), [&](int i) { return given[i]; });
  const std::set<int> classes(labels.begin(), labels.end());
  const Index most = std::min(std::ssize(labels), std::max<Index>(2048, std::ssize(classes)));
  const std::vector<int> used = balanced_subset(labels, most, 0).kept;
  const Points examples = whitened_.select(labelled).select(used);

  Points gram = products_of(device_, examples, examples);
  for (float& value : gram.values) value = likeness(value);
  for (int i = 0; i < gram.dim; ++i) gram[i][i] += ridge;
  const Points root = transposed(inverse_root(gram));
  Points sums = Points::zeros(*classes.rbegin() + 1, gram.dim);
  for (int i = 0; i < gram.dim; ++i) sums.add_to(labels[used[i]], root[i]);
  const Points weights = products_of(device_, sums, root);

  Spread best;
  std::vector<float> kernel(gram.dim);
  for_each_product(device_, whitened_, examples, [&](int, std::span<const float> cosines) {
    std::ranges::transform(cosines, kernel.begin(), likeness);
    std::pair<float, int> top{-INFINITY, 0};
    float second = 0;
    for (const int label : classes) {
      const std::pair<float, int> one{dot(weights[label], kernel), label};
      second = std::max(second, std::min(top, one).first);
      top = std::max(top, one);
    }
    best.labels.push_back(top.second);
    best.confidences.push_back(std::clamp(top.first - second, 0.0F, 1.0F));
  });
  return best;
}

std::vector<float> Spreading::distances_from(const std::vector<int>& some) const {
  std::vector<float> distances(directions_.count(), INFINITY);
  if (some.empty()) return distances;
  for_each_product(device_, directions_, directions_.select(some),
                   [&](int i, auto cosines) { distances[i] = 1 - std::ranges::max(cosines); });
  return distances;
}

Spreading::Steps Spreading::steps_between(const std::vector<int>& labelled,
                                          const Labels& given) const {
  const Points points = directions_.select(labelled);
  const std::vector<int> sample = some_indices(points.count(), 1000, 0);
  std::vector<float> within, across;
  for_each_product(device_, points.select(sample), points, [&](int i, auto cosines) {
    float to_own = INFINITY, to_other = INFINITY;
    for (int j = 0; j < points.count(); ++j) {
      float& least = given[labelled[j]] == given[labelled[sample[i]]] ? to_own : to_other;
      if (j != sample[i]) least = std::min(least, 1 - cosines[j]);
    }
    if (std::isfinite(to_own)) within.push_back(to_own);
    if (std::isfinite(to_other)) across.push_back(to_other);
  });
  return {median(within), median(across)};
}

Spread Spreading::with_confidences(const Labels& given, const std::vector<int>& skipped) const {
  // In units of the usual distance from a label, for which copies of labelled images do not count.
  // Unrelated images are about 1 apart, so most of the way to that is far in any set.
  constexpr float far = 3.5F, unlike = 1.5F, of_copies = 1e-5F;
  std::vector<int> labelled;
  for (int i = 0; i < std::ssize(given); ++i) {
    if (given[i] >= 0) labelled.push_back(i);
  }
  if (labelled.empty()) return {given, std::vector<float>(given.size())};
  const std::vector<float> from_labels = distances_from(labelled);
  std::vector<float> of_others = from_labels;
  std::erase_if(of_others, [](float distance) { return distance < of_copies; });
  const auto [within, across] = steps_between(labelled, given);
  // Most of the others may be junk, so the labels' own distances bound what is usual.
  const float without_pairs = across > 0 ? across : 1,
              by_labels = within > of_copies ? std::max(within, across / 6) : without_pairs,
              usual = std::max(std::min(median(of_others), by_labels), of_copies);
  const float near = across / 2;  // in any class, however loose
  const float limit = std::max({std::min(far * usual, std::lerp(usual, 1.0F, 0.7F)), within, near});
  std::vector<int> strangers = skipped;
  std::erase_if(strangers, [&](int i) { return from_labels[i] < std::max(unlike * usual, near); });
  const std::vector<float> from_strangers = distances_from(strangers);

  Spread all = guesses(labelled, given);
  const auto leave_as_given = [&](int i) {
    all.labels[i] = given[i];
    all.confidences[i] = given[i] >= 0 ? 1 : 0;
  };
  for (int i = 0; i < std::ssize(given); ++i) {
    if (given[i] >= 0 || from_labels[i] > std::min(limit, from_strangers[i])) leave_as_given(i);
  }
  std::ranges::for_each(skipped, leave_as_given);
  return all;
}

}  // namespace parsimony
