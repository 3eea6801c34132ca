// Finds the few sketches that one is worth comparing with, in a time that hardly grows with their
// number.
//
// A sketch's coarse shape is a unit vector, and the signs of its products with random directions
// are a code (Charikar 2002). Like shapes have codes that start alike, so they are close in a
// sorted list. There are several lists, each with directions of its own.
#pragma once

#include <functional>

#include "datasets/likeness/sketch.h"

namespace parsimony {

class SketchIndex {
 public:
  explicit SketchIndex(const std::vector<const Sketch*>& sketches);

  // A few of those that are `wanted`, from the likeliest.
  std::vector<int> candidates(const Sketch& sketch, const std::function<bool(int)>& wanted) const;

 private:
  static constexpr int lists = 24;
  using Outline = std::array<float, 64>;
  using Codes = std::array<std::uint32_t, lists>;

  static Outline outline_of(const Sketch& sketch);
  Codes codes_of(const Outline& outline) const;
  // Each with the negative of its correlation.
  std::vector<std::pair<float, int>> nearest(const Sketch& sketch,
                                             const std::function<bool(int)>& wanted) const;

  std::vector<const Sketch*> sketches_;
  std::vector<Outline> outlines_;
  Outline mean_{};
  std::array<std::vector<std::pair<std::uint32_t, int>>, lists> sorted_;
};

}  // namespace parsimony
