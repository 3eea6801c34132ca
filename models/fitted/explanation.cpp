#include "models/fitted/explanation.h"

#include "engine/clustering/neighbours.h"

namespace parsimony {

static Explanation::Sum sum_for(const ScoringSheet& sheet, int label, std::span<const float> logits,
                                const std::map<int, double>& shares) {
  double odds = 0;
  for (const float logit : logits)
    odds += std::exp(sheet.trained().logit_scale() * (double{logit} - logits[label]));
  Explanation::Sum sum{.label = label,
                       .logit = logits[label],
                       .probability = 1 / odds,
                       .bias = sheet.bias(label),
                       .remainder = double{logits[label]} - sheet.bias(label),
                       .parts = {}};
  for (const auto& [id, share] : shares) {
    sum.parts.push_back({id, share, share * sheet.weight(id, label)});
    sum.remainder -= sum.parts.back().contribution;
  }
  std::ranges::stable_sort(sum.parts, std::greater{}, [](const Explanation::Part& part) {
    return std::abs(part.contribution);
  });
  return sum;
}

static Explanation explain_one(const ScoringSheet& sheet, std::span<const int> ids,
                               std::span<const float> logits, const std::set<int>& off) {
  std::map<int, double> shares;
  for (const int id : ids) {
    if (!off.contains(id)) shares[id] += 1.0 / ids.size();
  }
  const std::vector<int> order = top_k(logits, 2);
  return {{ids.begin(), ids.end()},
          sum_for(sheet, order[0], logits, shares),
          sum_for(sheet, order.at(1), logits, shares)};
}

std::vector<Explanation> explain(const ScoringSheet& sheet, const Images& images,
                                 const std::set<int>& off) {
  const TrainedModel& trained = sheet.trained();
  const std::size_t positions = sheet.positions();
  std::vector<Explanation> all;
  std::vector<int> ids;
  infer(trained.model(), trained.on_device(images), sheet.without(off, images.count(), ids),
        [&](const Tensor&, const Tensor& y, BatchRange range) {
          const Points logits{sheet.classes(), y.download()};
          for (int i = 0; i < range.count; ++i)
            all.push_back(explain_one(sheet, std::span(ids).subspan(i * positions, positions),
                                      logits[i], off));
        });
  return all;
}

}  // namespace parsimony
