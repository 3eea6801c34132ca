// Pictures and text on a white page, as PNG, SVG or PDF. Lengths are in points.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct Figure {
  struct Placed {
    Box box;
    Images picture;
  };
  struct Text {
    double left, baseline;
    std::string text;
    bool bold = false;
  };
  static constexpr double font_size = 10;

  double width, height;
  std::vector<Placed> pictures = {};
  std::vector<Text> texts = {};

  // By the name's suffix; PNG unless that is .svg, .pdf or .html.
  std::string encode(const std::filesystem::path& name) const;
};

}  // namespace parsimony
