#include "apps/similarity/neighbours.h"

#include <algorithm>
#include <numeric>

namespace parsimony {
namespace {

constexpr int most_for_exact_search = 8192, usual_cell = 512, largest_cell = 2048, cells_probed = 8;

// Adds to `nearest` those of the candidates that belong among its first `count`.
void keep_nearest(std::vector<Neighbour>& nearest, int count, std::span<const int> candidates,
                  std::span<const float> cosines, int except = -1) {
  float limit = std::ssize(nearest) < count ? INFINITY : nearest.back().distance;
  for (std::size_t j = 0; j < cosines.size(); ++j) {
    const float distance = 1 - cosines[j];
    if (distance >= limit || candidates[j] == except) continue;
    if (std::ssize(nearest) == count) nearest.pop_back();
    nearest.insert(std::ranges::upper_bound(nearest, distance, {}, &Neighbour::distance),
                   {candidates[j], distance});
    if (std::ssize(nearest) == count) limit = nearest.back().distance;
  }
}

// Some points, and those that look for neighbours among them.
struct SearchCell {
  std::vector<int> members, seekers = {};
};

std::vector<SearchCell> cells_of(Device& device, const Points& points, std::uint64_t seed) {
  const std::vector<int> all = some_indices(points.count(), points.count(), seed);
  if (points.count() <= most_for_exact_search) return {{all, all}};
  Labels labels = rough_clusters(device, points, points.count() / usual_cell, seed);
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
                     keep_nearest(others, cells_probed - 1, all, cosines, labels[i]);
                     cells[labels[i]].seekers.push_back(i);
                     for (const Neighbour& cell : others) cells[cell.point].seekers.push_back(i);
                   });
  return cells;
}

float loneliness(const std::vector<Neighbour>& nearest) {
  float sum = 0;
  for (const Neighbour& one : nearest) sum += one.distance;
  return sum;
}

// A third is a cosine of 0.94. Resized and recompressed copies of a photograph lie within it. It is
// less where most points have all their neighbours that near.
float duplicate_distance(const Neighbours& neighbours) {
  std::vector<float> reach;
  for (const std::vector<Neighbour>& nearest : neighbours)
    reach.push_back(nearest.empty() ? 0 : nearest.back().distance);
  std::ranges::sort(reach);
  return std::min(0.45F * reach[reach.size() / 2], 1 / 3.0F);
}

}  // namespace

Neighbours find_neighbours(Device& device, const Points& points, int count, std::uint64_t seed) {
  constexpr std::size_t at_once = 8192;
  Neighbours neighbours(points.count());
  for (const SearchCell& cell : cells_of(device, points, seed)) {
    const Points members = points.select(cell.members);
    for (std::size_t first = 0; first < cell.seekers.size(); first += at_once) {
      const std::span<const int> some =
          std::span(cell.seekers).subspan(first, std::min(at_once, cell.seekers.size() - first));
      for_each_product(device, points.select(some), members,
                       [&](int i, std::span<const float> cosines) {
                         keep_nearest(neighbours[some[i]], count, cell.members, cosines, some[i]);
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

Points smoothed(const Points& points, const Neighbours& neighbours, int groups) {
  const std::size_t most = std::lround(points.count() / (3.0 * groups));
  const auto sum_near = [&](const Points& from, int first_column, int columns) {
    Points sums = Points::zeros(from.count(), columns);
    for (int i = 0; i < from.count(); ++i) {
      sums.add_to(i, from[i].subspan(first_column, columns));
      for (std::size_t j = 0; j < std::min(most, neighbours[i].size()); ++j)
        sums.add_to(i, from[neighbours[i][j].point].subspan(first_column, columns));
    }
    return sums;
  };
  Points sums = unit_length(sum_near(points, 0, points.dim));
  // The second time goes by a few columns, which spares a third copy of the points.
  constexpr int slab = 64;
  for (int first = 0; first < points.dim; first += slab) {
    const Points part = sum_near(sums, first, std::min(slab, points.dim - first));
    for (int i = 0; i < points.count(); ++i) std::ranges::copy(part[i], sums[i].begin() + first);
  }
  return unit_length(std::move(sums));
}

std::vector<std::vector<int>> duplicates_among(const Neighbours& neighbours) {
  const float limit = duplicate_distance(neighbours);
  Labels first(neighbours.size());
  std::iota(first.begin(), first.end(), 0);
  const auto root = [&](int i) {
    while (first[i] != i) i = first[i] = first[first[i]];
    return i;
  };
  for (int i = 0; i < std::ssize(first); ++i) {
    for (const Neighbour& one : neighbours[i]) {
      const int a = root(i), b = root(one.point);
      if (one.distance <= limit) first[std::max(a, b)] = std::min(a, b);
    }
  }
  for (int i = 0; i < std::ssize(first); ++i) first[i] = root(i);
  std::vector<std::vector<int>> sets = members_of(largest_first(first));
  std::erase_if(sets, [](const std::vector<int>& set) { return set.size() < 2; });
  return sets;
}

std::vector<int> outliers_among(const Neighbours& neighbours, int count) {
  std::vector<int> order(neighbours.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int i) { return loneliness(neighbours[i]); });
  order.resize(std::min<std::size_t>(count, order.size()));
  return order;
}

}  // namespace parsimony
