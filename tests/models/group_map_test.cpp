// The map of the page on which groups are reviewed.
#include "models/fitted/group_map.h"

#include "tests/blobs.h"

namespace parsimony {

static double cells_apart(MapCell a, MapCell b) { return std::hypot(a.x - b.x, a.y - b.y); }

TEST_CASE("each image has a cell of the map, and groups do not touch") {
  const auto [count, k] = GENERATE(table<int, int>({{1, 1}, {7, 7}, {60, 1}, {400, 9}, {300, 90}}));
  const float spread = GENERATE(0.0F, 0.3F);
  const Points points = unit_length(blobs(count, k, spread));
  Labels groups = blob_labels(count, k);
  std::fill(groups.begin() + std::max(k, count / 2), groups.end(), 0);
  Device device;
  const Neighbours neighbours = find_neighbours(device, points, 10);
  const std::vector<MapCell> map = map_of_groups(points, neighbours, groups);
  int too_close = 0;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j)
      too_close += cells_apart(map[i], map[j]) < (groups[i] == groups[j] ? 1 : 2) ? 1 : 0;
  }
  CHECK(too_close == 0);
  CHECK(std::ranges::min(map, {}, &MapCell::x).x == 0);
  CHECK(std::ranges::min(map, {}, &MapCell::y).y == 0);
  CHECK(map == map_of_groups(points, neighbours, groups));
}

TEST_CASE("on the map, like is close to like within a group and among groups") {
  // Either each group holds three blobs, or each blob is cut into six groups.
  const int k = GENERATE(2, 36), blob_count = 6, count = 720;
  Device device;
  const Points whole = unit_length(blobs(count, blob_count, 0.03F, 100));
  const Points points = shortened(device, whole, 32);
  REQUIRE(points.dim == 32);
  CHECK(distance_between(points[0], points[1]) > 0.9 * distance_between(whole[0], whole[1]));
  const std::vector<MapCell> map =
      map_of_groups(points, find_neighbours(device, whole, 10), blob_labels(count, k));
  double alike = 0, unlike = 0;
  for (int i = 0; i < count; ++i) {
    for (int step = 0; step < count; step += blob_count) {
      alike += cells_apart(map[i], map[(i + step) % count]);
      unlike += cells_apart(map[i], map[(i + step + 2) % count]);
    }
  }
  CHECK(alike < 0.7 * unlike);
}

}  // namespace parsimony
