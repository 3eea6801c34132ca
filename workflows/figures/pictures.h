// One member of a cluster as a square picture, and rows of such pictures.
#pragma once

#include "models/fitted/layer_clusters.h"

namespace parsimony {

using Colour = std::array<float, 3>;
// Changes the colour at a place (row, column) of the network's input.
using Overlay = std::function<Colour(Colour, double row, double column)>;

// A part of the network's input. It may reach outside, and that part is left blank.
struct View {
  double top, left, height, width;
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
// A red line just inside the box.
Overlay outline(const View& box, double pen);
// The same for the part of the box that is inside an image, when that is drawn `side` pixels wide.
Overlay box_round(const View& box, const Images& images, int side);
// A pixel of each.
Images strip_of(const std::vector<Colour>& colours);
// From 0 to 1.
Colour heat_colour(float heat);

// Side by side, with room for `columns`.
Images in_a_row(const std::vector<Images>& cells, int columns);
Images draw_reconstruction(const TrainedModel& run, const Images& one_image, int side);

}  // namespace parsimony
