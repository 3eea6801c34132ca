#include "models/fitted/group_map.h"

#include <complex>
#include <numbers>
#include <numeric>

#include "engine/clustering/principal_axes.h"

namespace parsimony {
namespace {

using MapPoint = std::complex<float>;  // x and y, with sums and lengths

// By power iteration. Each row loses its part along that axis, so a second call finds the next.
std::vector<float> take_leading_component(Points& centred) {
  Points axis = Points::zeros(1, centred.dim);
  for (int d = 0; d < axis.dim; ++d) axis.values[d] = static_cast<float>(Random{}.normal(d));
  for (int round = 0; round < 12; ++round) {
    Points next = Points::zeros(1, axis.dim);
    for (int i = 0; i < centred.count(); ++i) next.add_to(0, centred[i], dot(centred[i], axis[0]));
    axis = unit_length(std::move(next));
  }
  std::vector<float> parts(centred.count());
  for (int i = 0; i < centred.count(); ++i) {
    parts[i] = dot(centred[i], axis[0]);
    centred.add_to(i, axis[0], -parts[i]);
  }
  return parts;
}

// Each point along the two leading axes of its own group. It is then drawn towards its neighbours
// in that group, since those know of all the other axes.
std::vector<MapPoint> places_within_groups(const Points& points, const Neighbours& neighbours,
                                           const Labels& group_of) {
  std::vector<MapPoint> places(points.count());
  for (const std::vector<int>& members : members_of(group_of)) {
    Points centred = normalize(points.select(members));
    const std::vector<float> x = take_leading_component(centred),
                             y = take_leading_component(centred);
    for (std::size_t i = 0; i < members.size(); ++i) places[members[i]] = {x[i], y[i]};
  }
  for (int round = 0; round < 2; ++round) {
    const std::vector<MapPoint> before = places;
    for (int i = 0; i < points.count(); ++i) {
      float weight = 1, sum = 1;
      for (const Neighbour& one : neighbours[i]) {
        if (group_of[one.point] != group_of[i]) continue;
        weight *= 0.7F;
        places[i] += weight * before[one.point];
        sum += weight;
      }
      places[i] /= sum;
    }
  }
  return places;
}

// The `count` cells that are nearest to (0, 0), from the nearest.
std::vector<MapCell> round_patch(int count) {
  const int reach = static_cast<int>(std::sqrt(count / std::numbers::pi)) + 2;
  std::vector<MapCell> cells;
  for (int y = -reach; y <= reach; ++y) {
    for (int x = -reach; x <= reach; ++x) cells.push_back({x, y});
  }
  std::ranges::stable_sort(cells, {}, [](MapCell at) { return at.x * at.x + at.y * at.y; });
  cells.resize(count);
  return cells;
}

// Halves the cells across their longer side and the members in the same direction, until each
// member stands at the index of its cell.
void pair_off(std::span<int> members, std::span<MapCell> cells,
              const std::vector<MapPoint>& places) {
  if (cells.size() < 2) return;
  const auto [left, right] = std::ranges::minmax(cells, {}, &MapCell::x);
  const auto [top, bottom] = std::ranges::minmax(cells, {}, &MapCell::y);
  const bool is_wide = right.x - left.x >= bottom.y - top.y;
  const std::size_t half = cells.size() / 2;
  std::ranges::nth_element(cells, cells.begin() + half, {}, [&](MapCell at) {
    return is_wide ? std::pair(at.x, at.y) : std::pair(at.y, at.x);
  });
  std::ranges::nth_element(members, members.begin() + half, {}, [&](int i) {
    return std::pair(is_wide ? places[i].real() : places[i].imag(), i);
  });
  pair_off(members.first(half), cells.first(half), places);
  pair_off(members.subspan(half), cells.subspan(half), places);
}

// Discs that are laid down one by one, each against the shore of one that is like it.
class Islands {
 public:
  Islands(Points directions, std::vector<float> radii)
      : directions_(std::move(directions)), radii_(std::move(radii)), centers_(radii_.size()) {
    // As in Prim's tree, the next is whichever is most like one that has its place.
    std::vector<float> likeness(radii_.size(), -2);
    std::vector<int> waiting(radii_.size());
    std::iota(waiting.begin(), waiting.end(), 0);
    while (!waiting.empty()) {
      const int next = std::ranges::max(waiting, {}, [&](int i) { return likeness[i]; });
      std::erase(waiting, next);
      std::vector<float> cosines(radii_.size());
      for (int i = 0; i < std::ssize(cosines); ++i) {
        cosines[i] = dot(directions_[i], directions_[next]);
        likeness[i] = std::max(likeness[i], cosines[i]);
      }
      if (!placed_.empty()) centers_[next] = best_place(radii_[next], cosines);
      placed_.push_back(next);
    }
  }

  MapPoint center(int island) const { return centers_[island]; }

 private:
  MapPoint best_place(float radius, const std::vector<float>& cosines) const {
    constexpr std::size_t most_friends = 6, enough_places = 40;
    constexpr float gravity = 0.3F;  // towards the middle, which keeps the map round
    std::vector<int> alike = placed_;
    std::ranges::stable_sort(alike, std::greater{}, [&](int i) { return cosines[i]; });
    std::vector<MapPoint> places;
    for (std::size_t i = 0; i < alike.size() && places.size() < enough_places; ++i)
      add_free_places(alike[i], radius, places);
    alike.resize(std::min(alike.size(), most_friends));
    return std::ranges::min(places, {}, [&](MapPoint place) {
      float cost = gravity * std::abs(place);
      for (const int i : alike)
        cost += std::max(cosines[i], 0.0F) * (std::abs(place - centers_[i]) - radii_[i]);
      return cost;
    });
  }

  // The outermost island always has some, since they are a cell farther out than they need be.
  void add_free_places(int host, float radius, std::vector<MapPoint>& places) const {
    constexpr int directions = 24;
    const float distance = radii_[host] + radius + 1;
    const auto is_within = [&](MapPoint place, float reach, int i) {
      return std::norm(place - centers_[i]) < (reach + radii_[i]) * (reach + radii_[i]);
    };
    std::vector<int> near;
    for (const int i : placed_) {
      if (is_within(centers_[host], distance + radius + 1, i)) near.push_back(i);
    }
    for (int turn = 0; turn < directions; ++turn) {
      const MapPoint exact =
          centers_[host] + std::polar(distance, 2 * std::numbers::pi_v<float> * turn / directions);
      const MapPoint place(std::round(exact.real()), std::round(exact.imag()));
      if (std::ranges::none_of(near, [&](int i) { return is_within(place, radius, i); }))
        places.push_back(place);
    }
  }

  Points directions_;
  std::vector<float> radii_;
  std::vector<MapPoint> centers_;
  std::vector<int> placed_;
};

}  // namespace

Points shortened(Device& device, const Points& points, int width) {
  if (points.dim <= width || points.count() <= width) return points;
  const std::vector<float> columns =
      PrincipalAxes(device, points.select(some_indices(points.count(), 4096, 0)), width)
          .mixed(width);
  Points axes = Points::zeros(width, points.dim), along = Points::zeros(points.count(), width);
  for (int i = 0; i < std::ssize(columns); ++i) axes[i % width][i / width] = columns[i];
  for_each_product(device, points, axes, [&](int i, std::span<const float> parts) {
    std::ranges::copy(parts, along[i].begin());
  });
  return along;
}

std::vector<MapCell> map_of_groups(const Points& points, const Neighbours& neighbours,
                                   const Labels& group_of) {
  constexpr float shore = 0.75F;  // two of them are more than a cell's diagonal
  const std::vector<MapPoint> places = places_within_groups(points, neighbours, group_of);
  std::vector<MapCell> map(points.count());
  std::vector<float> radii;
  for (std::vector<int>& members : members_of(group_of)) {
    std::vector<MapCell> cells = round_patch(static_cast<int>(members.size()));
    radii.push_back(static_cast<float>(std::hypot(cells.back().x, cells.back().y)) + shore);
    pair_off(members, cells, places);
    for (std::size_t i = 0; i < members.size(); ++i) map[members[i]] = cells[i];
  }
  const Islands islands(unit_length(means_of(points, group_of)), radii);
  for (int i = 0; i < points.count(); ++i) {
    map[i].x += static_cast<int>(islands.center(group_of[i]).real());
    map[i].y += static_cast<int>(islands.center(group_of[i]).imag());
  }
  const int left = std::ranges::min(map, {}, &MapCell::x).x,
            top = std::ranges::min(map, {}, &MapCell::y).y;
  for (MapCell& cell : map) cell = {cell.x - left, cell.y - top};
  return map;
}

}  // namespace parsimony
