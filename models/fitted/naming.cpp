#include "models/fitted/naming.h"

#include "engine/clustering/kmeans.h"
#include "models/fitted/beliefs.h"
#include "models/fitted/neighbourhoods.h"
#include "models/fitted/whitening.h"

namespace parsimony {
namespace {

// All three are in logits. A name that is further behind the best gets no vote. An image is unknown
// below the least fit, or that far short of what its name reaches on the images that it suits best.
constexpr float widest_lead = 4, least_fit = -7, most_shortfall = 6;

struct Verdict {
  int name;
  float lead, fit;  // over the next name; and the best name's logit
};

// The questions about one part of the images. A belief has a vote for each name, and then the fit,
// and then a 1, whose shortfall says how much of the fit is still unknown.
class Inquiry {
 public:
  Inquiry(Device& device, const Points& points, std::vector<int> images, int names,
          const Judge& judge)
      : images_(std::move(images)),
        names_(names),
        judge_(judge),
        beliefs_(device, points.select(images_), names + 2) {}

  void run(const Labels& given) {
    for (int i = 0; i < count(); ++i) {
      if (given[images_[i]] < 0) continue;
      std::vector<float> logits(names_, -INFINITY);
      logits[given[images_[i]]] = 0;
      beliefs_.take(i);
      learn(logits);
    }
    constexpr int few = 20, enough_in_a_row = 24;
    const int usual = count() <= few ? count() : static_cast<int>(usual_share_asked * count());
    const int round = ceil_div(count(), 24);
    ask(count() <= few ? count() : count() * 3 / 20, std::vector<float>(count(), 1));
    while (answered_ < count()) {
      const bool is_varied = 4 * names_heard_once() > answered_;
      if (!is_varied && (asked_ >= usual || expected_in_a_row_ >= enough_in_a_row)) break;
      ask(asked_ < usual ? std::min(round, usual - asked_) : round, doubts());
    }
  }

  Verdict verdict(int i) const {
    const std::span<const float> belief = beliefs_[i];
    const std::vector<int> best = top_k(belief.first(names_), 2);
    return {
        best[0], belief[best[0]] - (names_ > 1 ? belief[best[1]] : 0),
        belief[names_] + (1 - belief[names_ + 1]) * sum_of_fits_ / static_cast<float>(answered_)};
  }

 private:
  int count() const { return static_cast<int>(images_.size()); }
  // While many are, the images that have not been asked about hold yet other names.
  Index names_heard_once() const {
    return std::ranges::count_if(heard_, [](const auto& entry) { return entry.second == 1; });
  }

  // High where the answers nearby disagree, or are close, or are few.
  std::vector<float> doubts() const {
    constexpr float usual_deviation = 3.5F;
    std::vector<float> weights(count());
    for (int i = 0; i < count(); ++i) {
      const Verdict now = verdict(i);
      const float margin = std::min(now.lead, std::abs(now.fit - least_fit)) / usual_deviation,
                  variance = std::max(beliefs_.variance(i), 1e-4F);
      weights[i] = std::exp(-std::min(margin * margin / variance / 2, 20.0F)) / variance;
    }
    return weights;
  }

  void ask(int most, const std::vector<float>& weights) {
    std::vector<int> chosen;
    std::vector<Verdict> expected;
    for (int left = std::min(most, count() - answered_); left > 0; --left) {
      const int i = beliefs_.most_telling(weights);
      beliefs_.take(i);
      chosen.push_back(images_[i]);
      expected.push_back(asked_ > 0 ? verdict(i) : Verdict{-1, 0, 0});
    }
    const Points logits = chosen.empty() ? Points{names_} : judge_(chosen);
    for (int i = 0; i < logits.count(); ++i) {
      const Verdict heard = learn(logits[i]);
      const bool fits = heard.fit >= least_fit,
                 was_expected = fits == (expected[i].fit >= least_fit) &&
                                (!fits || heard.name == expected[i].name);
      expected_in_a_row_ = was_expected ? expected_in_a_row_ + 1 : 0;
    }
    asked_ += logits.count();
  }

  Verdict learn(std::span<const float> logits) {
    const int name = top_k(logits, 1)[0];
    const float fit = logits[name];
    std::vector<float> row;
    for (const float logit : logits) row.push_back(std::max(logit - fit + widest_lead, 0.0F));
    row.insert(row.end(), {fit, 1});
    beliefs_.learn(row);
    ++answered_;
    sum_of_fits_ += fit;
    if (fit >= least_fit) ++heard_[name];
    return {name, 0, fit};
  }

  std::vector<int> images_;
  int names_;
  const Judge& judge_;
  Beliefs beliefs_;
  std::map<int, int> heard_;
  int asked_ = 0, answered_ = 0, expected_in_a_row_ = 0;  // the given labels are answers too
  float sum_of_fits_ = 0;
};

// An inquiry's work is cubic in its images, so a large set is cut into clusters first.
void add_parts(Device& device, const Points& points, const std::vector<int>& images,
               std::uint64_t seed, std::vector<std::vector<int>>& parts) {
  constexpr Index most = 1200;
  if (std::ssize(images) <= most) return parts.push_back(images);
  Labels halves = cluster_by_sample(device, points.select(images), 2, seed);
  if (20 * std::ranges::count(halves, 1) < std::ssize(halves)) {  // such as copies of one image
    for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = 2 * i < halves.size() ? 0 : 1;
  }
  for (std::vector<int>& half : members_of(halves)) {
    for (int& place : half) place = images[place];
    add_parts(device, points, half, seed, parts);
  }
}

// The fit that each name reaches on the best fifth of its images.
std::vector<float> best_fits(const std::vector<Verdict>& verdicts, int names) {
  std::vector<std::vector<float>> fits(names);
  for (const Verdict& one : verdicts) fits[one.name].push_back(one.fit);
  std::vector<float> best;
  for (std::vector<float>& all : fits) {
    std::ranges::sort(all);
    best.push_back(all.empty() ? 0 : all[4 * (all.size() - 1) / 5]);
  }
  return best;
}

}  // namespace

Spread name_by_asking(Device& device, const Points& features, const Labels& given, int names,
                      const Judge& judge, std::uint64_t seed) {
  const Points points = whitened_by_neighbours(device, normalize(narrowed(features)));
  std::vector<std::vector<int>> parts;
  add_parts(device, points, some_indices(points.count(), points.count(), 0), seed, parts);
  std::vector<Verdict> verdicts(points.count());
  for (const std::vector<int>& part : parts) {
    Inquiry inquiry(device, points, part, names, judge);
    inquiry.run(given);
    for (int i = 0; i < std::ssize(part); ++i) verdicts[part[i]] = inquiry.verdict(i);
  }

  const std::vector<float> best = best_fits(verdicts, names);
  Spread all{given, std::vector<float>(given.size(), 1)};
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] >= 0) continue;
    const Verdict& one = verdicts[i];
    const bool fits = one.fit >= std::max(least_fit, best[one.name] - most_shortfall);
    all.labels[i] = fits ? one.name : -1;
    all.confidences[i] = fits ? 1 / (1 + std::exp(-one.lead)) : 0;
  }
  return all;
}

}  // namespace parsimony
