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

// The label that outvotes this one, or -1. A point on the border of two classes is let off. Classes
// may look alike, so one vote counts only if it is close and alone, and the point's own class is
// known to lie elsewhere.
int rival_of(int label, bool is_only_one, const std::vector<Neighbour>& nearest,
             const Labels& labels) {
  constexpr float near = 0.9F, close = 0.7F, very_close = 0.5F, clearly_farther = 0.5F;
  constexpr int voters = 5;
  std::map<int, int> votes{{label, 0}};
  int cast = 0;
  for (int j = 0; j < std::ssize(nearest); ++j) {
    const auto [point, distance] = nearest[j];
    if (labels[point] == label && distance < nearest[0].distance + clearly_farther) return -1;
    if (j < voters && distance < (is_only_one ? very_close : near)) ++votes[labels[point]], ++cast;
  }
  const auto [rival, most] =
      *std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
  if (most <= 2 * votes[label]) return -1;
  const bool is_enough = is_only_one ? most > 1 && most == cast
                                     : most > 1 || (cast == 1 && nearest[0].distance < close);
  return is_enough ? rival : -1;
}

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

}  // namespace parsimony
