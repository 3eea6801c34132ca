#include "models/fitted/held_out.h"

#include <algorithm>
#include <cmath>

#include "engine/clustering/ward.h"

namespace parsimony {

Labels folds_of_similar(Device& device, const Points& points, const Labels& labels) {
  constexpr int usual_shots = 3, most_sets = 200;
  Labels folds(labels.size(), -1);
  int turn = 0;
  for (const std::vector<int>& members : members_of(labels)) {
    const int count = static_cast<int>(members.size()),
              sets = std::min(count, std::clamp(count / usual_shots, fold_count, most_sets));
    if (count < 2) continue;
    const Labels set_of = WardTree(device, points.select(members), sets).cut(sets);
    const int found = std::ranges::max(set_of) + 1;
    for (int i = 0; found > 1 && i < count; ++i)
      folds[members[i]] = (turn + set_of[i]) % fold_count;
    turn += found + 1;
  }
  return folds;
}

Partition part_by_fold(const Labels& folds, int fold) {
  Partition parts;
  for (int i = 0; i < std::ssize(folds); ++i)
    (folds[i] == fold ? parts.held_out : parts.kept).push_back(i);
  return parts;
}

float threshold_for(std::vector<float> scores, double rate) {
  if (scores.empty() || rate <= 0) return INFINITY;
  std::ranges::sort(scores, std::greater{});
  const auto above = static_cast<std::size_t>(rate / least_rate(scores.size()) + 1e-9);
  return scores[std::clamp<std::size_t>(above, 1, scores.size()) - 1];
}

// n images without a mistake do not show that there never is one. So, as in Laplace's rule, each
// label is doubted by 1 / (n + 2), in favour of its strongest rival. The loss is convex in the
// scale, which is therefore found by halving.
float best_logit_scale(const Points& logits, const Labels& labels) {
  const double doubt = 1.0 / (logits.count() + 2);
  const auto slope_at = [&](double scale) {
    double slope = 0;
    for (int i = 0; i < logits.count(); ++i) {
      const double top = std::ranges::max(logits[i]), own = logits[i][labels[i]];
      double total = 0, mean = 0, rival = logits.dim > 1 ? -INFINITY : own;
      for (int label = 0; label < logits.dim; ++label) {
        const double logit = logits[i][label], odds = std::exp(scale * (logit - top));
        total += odds;
        mean += odds * logit;
        if (label != labels[i]) rival = std::max(rival, logit);
      }
      slope += mean / total - std::lerp(own, rival, doubt);
    }
    return slope;
  };
  double low = 0.01, high = 20;
  for (int step = 0; step < 16; ++step) {
    const double middle = std::sqrt(low * high);
    (slope_at(middle) < 0 ? low : high) = middle;
  }
  return static_cast<float>(high);
}

double auroc(std::vector<float> usual, std::span<const float> unusual) {
  std::ranges::sort(usual);
  double wins = 0;
  for (const float score : unusual) {
    const auto [first, end] = std::equal_range(usual.begin(), usual.end(), score);
    wins += static_cast<double>((first - usual.begin()) + (end - usual.begin())) / 2;
  }
  return 100 * wins / static_cast<double>(usual.size()) / static_cast<double>(unusual.size());
}

}  // namespace parsimony
