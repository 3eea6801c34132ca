#include "models/fitted/neighbourhoods.h"

#include "models/fitted/whitening.h"

namespace parsimony {
namespace {

float outlier_score(const std::vector<Neighbour>& nearest) {
  float sum = 0;
  for (const Neighbour& one : nearest) sum += one.distance;
  return sum;
}

}  // namespace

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

Points whitened_by_neighbours(Device& device, const Points& points) {
  const Neighbours neighbours = find_neighbours(device, points, 3);
  Points differences{points.dim};
  for (const int i : some_indices(points.count(), 10000, 0)) {
    for (const Neighbour& other : neighbours[i]) {
      differences.values.insert(differences.values.end(), points[i].begin(), points[i].end());
      differences.add_to(differences.count() - 1, points[other.point], -1);
    }
  }
  if (differences.count() == 0) return points;
  return unit_length(products_of(device, points, whitening_of(device, differences, 0.5F)));
}

std::vector<int> outliers_among(const Neighbours& neighbours, int count) {
  std::vector<float> scores(neighbours.size());
  std::ranges::transform(neighbours, scores.begin(), outlier_score);
  return top_k(scores, count);
}

}  // namespace parsimony
