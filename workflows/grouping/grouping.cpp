#include "workflows/grouping/grouping.h"

#include <algorithm>

#include "datasets/duplicates.h"
#include "workflows/text/text.h"

namespace parsimony {

// Features know a picture again after more of an edit than its sketch does.
static std::vector<std::pair<int, int>> closest_pairs(const Neighbours& neighbours) {
  constexpr float close = 0.6F;
  std::vector<std::pair<int, int>> pairs;
  for (int i = 0; i < std::ssize(neighbours); ++i) {
    for (const Neighbour& one :
         std::span(neighbours[i]).first(std::min<std::size_t>(neighbours[i].size(), 3))) {
      if (one.distance < close) pairs.emplace_back(i, one.point);
    }
  }
  return pairs;
}

void Grouping::analyze(Device& device, const Points& points, const Request& request) {
  const std::uint64_t seed = request.seed;
  Stage stage("grouping");
  stage.reach(0, 4);
  const Neighbours neighbours = find_neighbours(device, points, 10, seed);
  stage.reach(1, 4);
  if (request.groups == 0) chosen_count = choose_group_count(device, points, neighbours, seed);
  stage.reach(2, 4);
  const int k = chosen_count ? chosen_count->k : request.groups;
  group_of = find_groups(device, smoothed(points, neighbours, k), k, seed);
  order_members(device, points);
  short_features = shortened(device, points, 64);
  map = map_of_groups(short_features, neighbours, group_of);

  stage.reach(3, 4);
  // A group may hold two classes that look alike, so even a few groups get a good many questions.
  const int usual = std::clamp(2 * k, std::clamp(points.count() / 5, 20, 60), max_groups);
  const int wanted = request.questions >= 0 ? request.questions : usual;
  choose(device, points, neighbours, wanted, seed);
  contradictions = contradicted_labels(device, points, neighbours, images.labels, seed);
  outliers = outliers_among(neighbours, std::min(24, points.count() / 10));
  const auto may_stop = [&](int, int) { stage.reach(3, 4); };
  for (const std::vector<int>& set :
       find_duplicates(images, closest_pairs(neighbours), {.progress = may_stop})) {
    duplicates.emplace_back();
    for (const int i : set)
      duplicates.back().push_back({i, distance_between(points[i], points[set[0]])});
  }
}

// Typical images teach the most, but are too easy to give an accuracy. So a few more are drawn at
// random from the rest.
void Grouping::choose(Device& device, const Points& points, const Neighbours& neighbours, int count,
                      std::uint64_t seed) {
  const bool leaves_some = count < std::ranges::count(images.labels, -1);
  const int at_random = count >= 20 && leaves_some ? std::min(count / 6, 50) : 0;
  questions = choose_questions(device, points, neighbours, images.labels, count - at_random, seed);
  std::ranges::sort(questions, {}, [&](int i) { return std::pair(group_of[i], distances[i]); });
  std::vector<int> rest;
  for (int i = 0; i < images.count(); ++i) {
    if (images.labels[i] < 0 && std::ranges::count(questions, i) == 0) rest.push_back(i);
  }
  for (const int i : some_indices(static_cast<int>(rest.size()), at_random, seed))
    drawn_at_random.push_back(rest[i]);
  questions.insert(questions.end(), drawn_at_random.begin(), drawn_at_random.end());
}

void Grouping::order_members(Device& device, const Points& points) {
  const Points means = means_of(points, group_of);
  std::vector<float> margins(points.count(), INFINITY);
  for_each_product(device, points, unit_length(means), [&](int i, std::span<const float> cosines) {
    distances.push_back(distance_between(points[i], means[group_of[i]]));
    for (int other = 0; other < means.count(); ++other) {
      if (other != group_of[i])
        margins[i] = std::min(margins[i], cosines[group_of[i]] - cosines[other]);
    }
  });
  for (const std::vector<int>& members : members_of(group_of)) {
    Group& group = groups.emplace_back(Group{members, members});
    std::ranges::stable_sort(group.typical, {}, [&](int i) { return distances[i]; });
    std::ranges::sort(group.borderline, {},
                      [&](int i) { return std::tuple(margins[i], -distances[i], i); });
  }
}

std::string Grouping::path_of(int image) const {
  return images.files[image].path.lexically_relative(folder);
}

std::string Grouping::label_of(int image) const {
  return images.labels[image] < 0 ? "" : classes[images.labels[image]];
}

std::string Grouping::about_groups() const {
  std::string text =
      fmt::format("{} in {}", counted(images.count(), "image"), counted(groups.size(), "group"));
  if (!chosen_count) return text;
  if (chosen_count->k == 1) return text + ", since no K has a silhouette above 0";
  return fmt::format(
      "{}: the largest K up to {} whose silhouette, {:.2f}, is within 5% of the best (--groups "
      "sets "
      "another)",
      text, chosen_count->most_tried, chosen_count->silhouette);
}

}  // namespace parsimony
