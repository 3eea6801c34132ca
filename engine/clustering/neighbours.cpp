#include "engine/clustering/neighbours.h"

#include "engine/clustering/kmeans.h"

namespace parsimony {
namespace {

constexpr int most_for_exact_search = 8192, usual_cell = 512, largest_cell = 2048, cells_probed = 8;

// Adds to `nearest` those of the candidates that belong among its first `count`.
void consider(std::vector<Neighbour>& nearest, int count, std::span<const int> candidates,
              std::span<const float> cosines, int except) {
  float limit = distance_to_beat(nearest, count);
  for (std::size_t j = 0; j < cosines.size(); ++j) {
    if (1 - cosines[j] >= limit || candidates[j] == except) continue;
    keep_nearest(nearest, count, {candidates[j], 1 - cosines[j]});
    limit = distance_to_beat(nearest, count);
  }
}

// Some points, and those that look for neighbours among them.
struct SearchCell {
  std::vector<int> members, seekers = {};
};

std::vector<SearchCell> cells_of(Device& device, const Points& points, std::uint64_t seed) {
  const std::vector<int> all = some_indices(points.count(), points.count(), seed);
  if (points.count() <= most_for_exact_search) return {{all, all}};
  Labels labels = cluster_by_sample(device, points, points.count() / usual_cell, seed);
  std::vector<SearchCell> cells;
  // k-means cannot part copies of one image, so a crowded cluster is cut up.
  for (const std::vector<int>& members : members_of(labels)) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (i % largest_cell == 0) cells.emplace_back();
      cells.back().members.push_back(members[i]);
      labels[members[i]] = static_cast<int>(cells.size()) - 1;
    }
  }
  for_each_product(device, points, unit_length(means_of(points, labels)),
                   [&](int i, std::span<const float> cosines) {
                     std::vector<Neighbour> others;
                     consider(others, cells_probed - 1, all, cosines, labels[i]);
                     cells[labels[i]].seekers.push_back(i);
                     for (const Neighbour& cell : others) cells[cell.point].seekers.push_back(i);
                   });
  return cells;
}

}  // namespace

Neighbours find_neighbours(Device& device, const Points& points, int count, std::uint64_t seed) {
  constexpr std::size_t at_once = 8192;
  Neighbours neighbours(points.count());
  if (count < 1 || neighbours.empty()) return neighbours;
  for (const SearchCell& cell : cells_of(device, points, seed)) {
    const Points members = points.select(cell.members);
    for (std::size_t first = 0; first < cell.seekers.size(); first += at_once) {
      const std::span<const int> some =
          std::span(cell.seekers).subspan(first, std::min(at_once, cell.seekers.size() - first));
      for_each_product(device, points.select(some), members,
                       [&](int i, std::span<const float> cosines) {
                         consider(neighbours[some[i]], count, cell.members, cosines, some[i]);
                       });
    }
  }
  // Cosines are too coarse to tell a copy from a near one.
  for (int i = 0; i < points.count(); ++i) {
    for (Neighbour& one : neighbours[i])
      one.distance = distance_between(points[i], points[one.point]);
    std::ranges::stable_sort(neighbours[i], {}, &Neighbour::distance);
  }
  return neighbours;
}

std::vector<int> top_k(std::span<const float> values, int count) {
  std::vector<Neighbour> best;
  for (int i = 0; i < std::ssize(values); ++i) keep_nearest(best, count, {i, -values[i]});
  std::vector<int> places(best.size());
  std::ranges::transform(best, places.begin(), &Neighbour::point);
  return places;
}

}  // namespace parsimony
