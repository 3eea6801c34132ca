// A map of grouped images. Each group is a round island, which lies beside the groups that are most
// like it. Each image has a cell of a square grid to itself, so that no picture hides another.
#pragma once

#include "engine/clustering/neighbours.h"

namespace parsimony {

struct MapCell {
  int x, y;  // from 0
  bool operator==(const MapCell&) const = default;
};

// The points along about their `width` leading principal axes, which keeps most of their distances.
// `width` is a multiple of 32. Points that are few, or no wider than that, stay as they are.
Points shortened(Device& device, const Points& points, int width);

// The cells of different groups never touch. No group may be empty.
std::vector<MapCell> map_of_groups(const Points& points, const Neighbours& neighbours,
                                   const Labels& group_of);

}  // namespace parsimony
