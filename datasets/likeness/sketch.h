// A thumbnail by which an image is known again after it was resized, saved anew or shot twice.
#pragma once

#include <optional>

#include "datasets/decode/picture.h"
#include "datasets/likeness/plane.h"

namespace parsimony {

// Runs store these as they are, so the layout is part of their format.
struct Sketch {
  static constexpr int side = 32, tint_side = 4;

  std::uint64_t pixels;  // a hash of the whole picture's
  std::int32_t width, height;
  std::array<std::uint8_t, std::size_t{side} * side> grey;
  std::array<std::int8_t, std::size_t{2} * tint_side * tint_side>
      tints;                                    // half of red, and of blue, less green
  std::uint32_t has_more_pages, was_converted;  // as in Picture

  static Sketch of(const Picture& picture);
  Plane plane() const;
  bool is_grey() const;
  // What a grey, square thumbnail of the image shows, unless the image is about square itself.
  std::optional<Sketch> middle_square() const;
};

// The luma, which is what compression keeps best.
Plane grey_of(const std::vector<Plane>& channels);

// Where a sketch gets brighter to the right, and downwards. That is too little to show the image,
// and enough to know a copy of it.
struct Slopes {
  std::uint64_t pixels;  // as in Sketch
  std::array<std::uint64_t, 4> bits;

  static Slopes of(const Sketch& sketch);
  bool are_like(const Slopes& other) const;
};

enum class Likeness {
  copy,  // resized or saved anew: the sketches agree level by level
  shot   // also shifted a little, or brighter, or with a small part changed, as in a burst
};
bool are_alike(const Sketch& a, const Sketch& b, Likeness likeness);

// How the first lies over the second, if the two are alike once their corners have moved by up to
// `reach` of the side, with no more than that `dissent` among their edges.
std::optional<Warp> overlay(const Sketch& a, const Sketch& b, float reach, float dissent);

}  // namespace parsimony
