#include "apps/concepts/explanation.h"

#include <numeric>

namespace parsimony {

static Explanation::Sum sum_for(const ScoringSheet& sheet, int label, std::span<const float> logits,
                                const std::map<int, double>& shares) {
  double odds = 0;
  for (const float logit : logits) odds += std::exp(double{logit} - logits[label]);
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
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int label) { return logits[label]; });
  return {{ids.begin(), ids.end()},
          sum_for(sheet, order[0], logits, shares),
          sum_for(sheet, order.at(1), logits, shares)};
}

std::vector<Explanation> explain(const Concepts& concepts, const Images& images,
                                 const std::set<int>& off) {
  const SavedRun& run = concepts.run();
  const ScoringSheet& sheet = concepts.sheet();
  const std::size_t positions = concepts.clusters().image_rows.count;
  std::vector<Explanation> all;
  std::vector<int> ids;
  infer(run.model(), run.on_device(images), sheet.without(off, images.count(), ids),
        [&](const Tensor&, const Tensor& y, BatchRange range) {
          const Points logits{sheet.classes(), y.download()};
          for (int i = 0; i < range.count; ++i)
            all.push_back(explain_one(sheet, std::span(ids).subspan(i * positions, positions),
                                      logits[i], off));
        });
  return all;
}

Json Explanation::to_json(const std::vector<std::string>& classes) const {
  const auto of = [&](const Sum& sum) {
    Json parts = Json::array();
    for (const Part& part : sum.parts)
      parts.push_back(
          {{"id", part.id}, {"contribution", part.contribution}, {"share", part.share}});
    return Json{{"class", classes[sum.label]}, {"probability", sum.probability},
                {"logit", sum.logit},          {"bias", sum.bias},
                {"concepts", parts},           {"remainder", sum.remainder}};
  };
  Json json = of(best);
  json["runner_up"] = of(runner_up);
  json["positions"] = ids;
  return json;
}

}  // namespace parsimony
