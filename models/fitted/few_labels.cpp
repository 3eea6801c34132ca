#include "models/fitted/few_labels.h"

#include <algorithm>

#include "models/fitted/groups.h"

namespace parsimony {
namespace {

std::vector<int> labelled_points(const Labels& given) {
  std::vector<int> labelled;
  for (int i = 0; i < std::ssize(given); ++i) {
    if (given[i] >= 0) labelled.push_back(i);
  }
  return labelled;
}

struct Question {
  int point = -1;
  float typicality = -INFINITY, size = 0;
  float covered = -1;  // the greatest cosine with an image that has, or will have, a label

  float worth() const { return point < 0 ? -1 : size * (1 - covered) * (1 - covered); }
};

// One for each cluster, without a point if all its members are labelled.
std::vector<Question> possible_questions(const Points& points, const Labels& clusters,
                                         const Labels& given) {
  const Points means = means_of(points, clusters);
  std::vector<Question> questions(means.count());
  for (int i = 0; i < points.count(); ++i) {
    Question& question = questions[clusters[i]];
    const float typicality = dot(points[i], means[clusters[i]]);
    ++question.size;
    if (given[i] >= 0 || typicality <= question.typicality) continue;
    question.point = i;
    question.typicality = typicality;
  }
  return questions;
}

// The label that outvotes this one, or -1. A point on the border of two classes is let off, and a
// class's only label is doubted only beside something very like it.
int rival_of(int label, bool is_only_one, const std::vector<Neighbour>& nearest,
             const Labels& labels) {
  constexpr float close = 0.9F, very_close = 0.5F, clearly_farther = 0.3F;
  constexpr int voters = 5;
  std::map<int, int> votes{{label, 0}};
  for (int j = 0; j < std::ssize(nearest); ++j) {
    const auto [point, distance] = nearest[j];
    if (labels[point] == label && distance < nearest[0].distance + clearly_farther) return -1;
    if (j < voters && distance < (is_only_one ? very_close : close)) ++votes[labels[point]];
  }
  const auto [rival, most] =
      *std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
  return most > 2 * votes[label] ? rival : -1;
}

// The soft k-means of spread_labels.
class Spreading {
 public:
  // Past a thousand labels, those of a class take turns at its share of the centres.
  Spreading(const Points& points, const Labels& given)
      : points_(points), held_(points.count(), -1) {
    std::map<int, std::vector<int>> by_class;
    for (const int i : labelled_points(given)) by_class[given[i]].push_back(i);
    const std::size_t step = ceil_div<std::size_t>(labelled_points(given).size(), 1024);
    for (const auto& [label, members] : by_class) {
      const std::size_t first = classes_.size(), count = ceil_div(members.size(), step);
      classes_.resize(first + count, label);
      for (std::size_t j = 0; j < members.size(); ++j)
        held_[members[j]] = static_cast<int>(first + j % count);
    }
    centers_ = Points::zeros(std::ssize(classes_), points.dim);
    for (const int i : labelled_points(given)) centers_.add_to(held_[i], points[i]);
  }

  // Moves the centres, and returns each point's class.
  Labels round(Device& device) {
    constexpr float negligible = 1e-3F;
    Points sums = Points::zeros(centers_.count(), centers_.dim);
    Labels labels(points_.count());
    for_each_product(
        device, points_, unit_length(centers_), [&](int i, std::span<const float> cosines) {
          const std::vector<float> shares = shares_of(i, cosines);
          std::vector<float> votes(classes_.back() + 1);
          for (int k = 0; k < sums.count(); ++k) {
            votes[classes_[k]] += shares[k];
            if (shares[k] > negligible) sums.add_to(k, points_[i], shares[k]);
          }
          labels[i] = static_cast<int>(std::ranges::max_element(votes) - votes.begin());
        });
    centers_ = std::move(sums);
    return labels;
  }

 private:
  std::vector<float> shares_of(int point, std::span<const float> cosines) const {
    constexpr float temperature = 0.05F;
    std::vector<float> shares(cosines.size());
    if (held_[point] >= 0) {
      shares[held_[point]] = 1;
      return shares;
    }
    float total = 0;
    for (std::size_t k = 0; k < shares.size(); ++k)
      total += shares[k] = std::exp(cosines[k] / temperature);
    for (float& share : shares) share /= total;
    return shares;
  }

  const Points& points_;
  Labels held_, classes_;  // each point's centre if it is labelled, and each centre's class
  Points centers_{1};
};

}  // namespace

std::vector<int> choose_questions(Device& device, const Points& points,
                                  const Neighbours& neighbours, const Labels& given, int count,
                                  std::uint64_t seed) {
  if (count == 0) return {};
  const std::vector<int> labelled = labelled_points(given);
  const int k = std::min({count + static_cast<int>(labelled.size()), points.count(),
                          std::max(4 * count, 512), max_groups});
  const Labels clusters = find_groups(device, smoothed(points, neighbours, k), k, seed);
  const Points centers = unit_length(means_of(points, clusters));
  std::vector<Question> questions = possible_questions(points, clusters, given);
  const auto cover = [&](int, std::span<const float> cosines) {
    for (std::size_t j = 0; j < questions.size(); ++j)
      questions[j].covered = std::max(questions[j].covered, cosines[j]);
  };
  for_each_product(device, points.select(labelled), centers, cover);

  std::vector<int> chosen;
  while (std::ssize(chosen) < count) {
    Question& best = *std::ranges::max_element(questions, {}, &Question::worth);
    if (best.point < 0) break;
    chosen.push_back(std::exchange(best.point, -1));
    std::vector<float> cosines(questions.size());
    for (int j = 0; j < centers.count(); ++j) cosines[j] = dot(points[chosen.back()], centers[j]);
    cover(0, cosines);
  }
  return chosen;
}

std::vector<Contradiction> contradicted_labels(Device& device, const Points& points,
                                               const Neighbours& neighbours, const Labels& given,
                                               std::uint64_t seed) {
  const std::vector<int> labelled = labelled_points(given);
  if (labelled.empty()) return {};
  Labels labels(labelled.size());
  std::ranges::transform(labelled, labels.begin(), [&](int i) { return given[i]; });
  const std::vector<std::vector<int>> classes = members_of(labels);
  // Smoothing draws a group together, and so brings its few labelled images close.
  const Neighbours nearest = find_neighbours(
      device, smoothed(points, neighbours, static_cast<int>(classes.size())).select(labelled), 32,
      seed);
  std::multimap<float, Contradiction> by_distance;
  for (std::size_t i = 0; i < labelled.size(); ++i) {
    if (const int rival = rival_of(labels[i], classes[labels[i]].size() == 1, nearest[i], labels);
        rival >= 0)
      by_distance.insert({nearest[i][0].distance, {labelled[i], rival}});
  }
  std::vector<Contradiction> all;
  for (const auto& [distance, one] : by_distance) all.push_back(one);
  return all;
}

Labels spread_labels(Device& device, const Points& points, const Labels& given) {
  Spreading spreading(points, given);
  for (int round = 1; round < 5; ++round) spreading.round(device);
  return spreading.round(device);
}

}  // namespace parsimony
