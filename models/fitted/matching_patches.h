// Which parts of an image are found again in others. Two patches match if each is the other's
// nearest, by the cosine. docs/explain.md has the method.
#pragma once

#include "engine/clustering/points.h"

namespace parsimony {

// For one patch of the image, the nearest patch of another.
struct Counterpart {
  int patch;
  float similarity;
  bool is_mutual;
};

// One for each of `patches`. All must have unit length.
std::vector<Counterpart> counterparts_of(Device& device, const Points& patches,
                                         const Points& others);

struct ComparedImage {
  std::vector<Counterpart> counterparts;
  bool is_rival;  // it is of another class than the image
};

// At most `count` patches, the best first, that have a match in the images of their own class and
// nothing as near in the rivals. No two of them touch, in a grid of `columns`.
std::vector<int> telling_patches(const std::vector<ComparedImage>& compared, int columns,
                                 int count);

}  // namespace parsimony
