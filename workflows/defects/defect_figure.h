// Pictures of where an image is unlike the good ones.
#pragma once

#include "workflows/defects/defect_run.h"
#include "workflows/figures/figure.h"

namespace parsimony {

struct MatchedImage {
  const DefectRun& run;
  float threshold;
  const Images& images;
  int image;
  const PatchMatches& matches;
};

// Clear up to half of the threshold, red at it, and yellow at one and a half times it, or at the
// image's score if that is higher.
Images draw_heat(const MatchedImage& one, int side);

// Adds a row: the image, its heat map, and its worst patches above the nearest good ones. Those are
// read from `data`.
void draw_defects(const MatchedImage& one, const std::filesystem::path& data, Figure& figure);

}  // namespace parsimony
