// One member of a cluster as a square picture, and rows of such pictures.
#pragma once

#include "models/fitted/layer_clusters.h"

namespace parsimony {

using Colour = std::array<float, 3>;
// Okabe and Ito's, which most colour-blind readers can tell apart.
inline constexpr std::array<Colour, 5> distinct_colours = {
    {{240, 228, 66}, {213, 94, 0}, {86, 180, 233}, {0, 158, 115}, {204, 121, 167}}};

// A part of the network's input. It may reach outside, and that part is left blank.
struct View {
  double top, left, height, width;
};

// A line just inside a box, or inside the part of it that the image covers.
struct Outline {
  View box;
  Colour colour;
  int pen;               // in the picture's pixels, so that no proportions can thin it away
  bool has_rim = false;  // of black, to stand out from its own colour
};

// What is drawn over an image.
struct Overlay {
  // Changes the colour at a place (row, column) of the network's input.
  std::function<Colour(Colour, double row, double column)> tint = {};
  std::vector<Outline> outlines = {};

  Overlay() = default;
  Overlay(std::invocable<Colour, double, double> auto change) : tint(std::move(change)) {}
  explicit operator bool() const { return tint || !outlines.empty(); }
};

// Drawn from the image's own file, in its own proportions, if that has more detail to give.
Images draw_view(const Images& images, int image, std::optional<View> view, int side,
                 const Overlay& overlay = {});

// A member is its whole image (sample), its receptive field (spatial), or its map over the image.
Images draw_member(const Layer& layer, ClusterMode mode, const Member& member, const Images& images,
                   int side);

View field_of(const Layer& layer, int position);
// The output of the layer, perhaps between two, whose field is centred on a row or column.
double position_at(const Layer& layer, double pixel, int outputs);
// A value for each of the layer's positions, blended at a place of the input.
float map_at(const Layer& layer, const std::vector<float>& map, double row, double column);
// A red line round the part of the box that is inside an image, which is drawn `side` pixels wide.
Overlay box_round(const View& box, int side);
// A pixel of each.
Images strip_of(const std::vector<Colour>& colours);
// From 0 to 1.
Colour heat_colour(float heat);

// Side by side, with room for `columns`.
Images in_a_row(const std::vector<Images>& cells, int columns);
Images draw_reconstruction(const TrainedModel& run, const Images& one_image, int side);

}  // namespace parsimony
