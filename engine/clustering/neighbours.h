// Nearest neighbours, and the one way to keep the best few of many.
//
//   Device device;
//   const Points points = unit_length({.dim = 2, .values = {1, 0, 0, 1, 9, 1}});
//   const Neighbours nearest = find_neighbours(device, points, 1);
//   fmt::print("{}\n", nearest[0][0].point);  // 2
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/clustering/points.h"
#include "engine/error.h"

namespace parsimony {

// What an item's `distance` must be below, to get among the `count` nearest.
template <class Item>
float distance_to_beat(const std::vector<Item>& nearest, int count) {
  return std::ssize(nearest) < count ? INFINITY : nearest.back().distance;
}

// Keeps `nearest` in order, and to `count` items. Of equals, the earlier stays ahead.
template <class Item>
void keep_nearest(std::vector<Item>& nearest, int count, Item item) {
  const auto place = std::ranges::upper_bound(nearest, item.distance, {}, &Item::distance);
  nearest.insert(place, std::move(item));
  if (std::ssize(nearest) > count) nearest.pop_back();
}

// Where the `count` largest values are, from the largest.
std::vector<int> top_k(std::span<const float> values, int count);

struct Neighbour {
  int point;
  float distance;
};
// For each point, nearest first.
using Neighbours = std::vector<std::vector<Neighbour>>;

// The points must have unit length. It is exact for up to 8,192 of them. In a larger set, each is
// compared with the members of the eight clusters nearest to it, which have about 512 each.
Neighbours find_neighbours(Device& device, const Points& points, int count, std::uint64_t seed = 0);

}  // namespace parsimony
