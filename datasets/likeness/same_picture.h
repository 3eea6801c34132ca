// Whether two files show one picture, so that either can go. People delete by this answer, so it
// looks at up to 512 x 512 pixels, where a changed word or number shows.
#pragma once

#include "datasets/likeness/sketch.h"

namespace parsimony {

// Unless this gives a warp from the first to the second, they are different pictures.
std::optional<Warp> may_be_same_picture(const Sketch& a, const Sketch& b);

// What is looked at of a picture.
struct Detail {
  int width = 0, height = 0;
  std::vector<std::uint8_t> grey = {};
  std::vector<Plane> colours = {};  // far smaller

  static Detail of(const Picture& picture);
};

// One may be resized, saved anew, cropped a little, or changed in its tones.
// A photograph may also have a small mark near an edge.
bool are_same_picture(const Detail& a, const Detail& b, Warp warp);

}  // namespace parsimony
