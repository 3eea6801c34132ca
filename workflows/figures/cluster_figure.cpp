#include "workflows/figures/cluster_figure.h"

#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

constexpr double cell_points = 64, cell_pitch = 67, page_margin = 6, line_pitch = 13;
constexpr int cell_pixels = 128;

// Hues a golden angle apart, so that neighbouring rows differ most.
Colour colour_of_row(std::size_t row) {
  Colour colour;
  for (int c = 0; c < 3; ++c)
    colour[c] = static_cast<float>((row / 3 % 2 == 0 ? 1 : 0.75) *
                                   (128 + 127 * std::cos(2.39996 * row - 2.0944 * c)));
  return colour;
}

// Positions take their cluster's colour, if it has a row, and the image shows through in grey.
Overlay map_of(const SavedRun& run, const LayerClusters& layer,
               std::span<const ClusterSurvey> clusters, const Images& one_image) {
  std::vector<int> assigned;
  infer_layer(run.model(), run.on_device(one_image), layer.layer, {.batch = 1},
              [&](const Tensor& y, BatchRange) { assigned = layer.assign(run.device(), y); });
  return [=, &of = run.network().layers()[layer.layer]](Colour pixel, double row, double column) {
    const long position = std::lround(position_at(of, row, of.output.h)) * of.output.w +
                          std::lround(position_at(of, column, of.output.w));
    const std::size_t shown =
        std::ranges::find(clusters, assigned[position], &ClusterSurvey::number) - clusters.begin();
    const float grey = (pixel[0] + pixel[1] + pixel[2]) / 3;
    for (int c = 0; c < 3; ++c)
      pixel[c] = shown < clusters.size() ? std::lerp(grey, colour_of_row(shown)[c], 0.5F) : grey;
    return pixel;
  };
}

void add_colour_bar(Figure& figure, double left) {
  std::vector<Colour> colours(128);
  for (std::size_t i = 0; i < colours.size(); ++i)
    colours[i] = heat_colour(static_cast<float>(i) / 127);
  const double top = figure.height;
  figure.pictures.push_back({{left, top, 128, 10}, strip_of(colours)});
  figure.texts.push_back({left - 28, top + 9, "least"});
  figure.texts.push_back({left + 132, top + 9, "most active, within each map"});
  figure.width = std::max(figure.width, left + 290);
  figure.height += 10 + page_margin;
}

}  // namespace

Figure cluster_figure(const SavedRun& run, const LayerClusters& layer,
                      std::span<const ClusterSurvey> clusters, const Images& images,
                      MemberView show) {
  const Layer& of = run.network().layers()[layer.layer];
  std::size_t columns = 0, longest = 12;
  for (const ClusterSurvey& cluster : clusters) {
    columns = std::max(columns, cluster.nearest.size());
    longest = std::max(longest, cluster.dominant_classes(run.record().classes, 1).size());
  }
  const double left = 2 * page_margin + std::ceil(0.62 * Figure::font_size * longest);
  Figure figure{left + columns * cell_pitch + page_margin,
                clusters.size() * cell_pitch + 2 * page_margin};
  for (std::size_t row = 0; row < clusters.size(); ++row) {
    const ClusterSurvey& cluster = clusters[row];
    const double top = page_margin + row * cell_pitch;
    const char* const unit = layer.mode == ClusterMode::sample    ? "image"
                             : layer.mode == ClusterMode::spatial ? "position"
                                                                  : "map";
    figure.texts.push_back(
        {page_margin, top + 22, fmt::format("cluster {}", cluster.number), true});
    figure.texts.push_back(
        {page_margin, top + 22 + line_pitch,
         fmt::format("{} {}{}", cluster.size, unit, cluster.size == 1 ? "" : "s")});
    figure.texts.push_back({page_margin, top + 22 + 2 * line_pitch,
                            cluster.dominant_classes(run.record().classes, 1)});
    if (show == MemberView::map)
      figure.pictures.push_back({{page_margin, top + 53, 40, 7}, strip_of({colour_of_row(row)})});
    for (std::size_t column = 0; column < cluster.nearest.size(); ++column) {
      const Member& member = cluster.nearest[column];
      const Overlay overlay = show == MemberView::box
                                  ? box_round(field_of(of, member.row), cell_pixels)
                              : show == MemberView::map
                                  ? map_of(run, layer, clusters, images.select({&member.image, 1}))
                                  : Overlay();
      figure.pictures.push_back(
          {{left + column * cell_pitch, top, cell_points, cell_points},
           overlay ? draw_view(images, member.image, std::nullopt, cell_pixels, overlay)
                   : draw_member(of, layer.mode, member, images, cell_pixels)});
    }
  }
  if (layer.mode == ClusterMode::channel) add_colour_bar(figure, left);
  return figure;
}

}  // namespace parsimony
