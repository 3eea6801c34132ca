#include "workflows/defects/defect_figure.h"

#include "engine/clustering/neighbours.h"
#include "workflows/figures/pictures.h"

namespace parsimony {

// The worst ones that are some way apart, so that each shows another place.
static std::vector<int> patches_to_show(const MatchedImage& one) {
  constexpr std::size_t most = 3;
  const int width = one.run.layer().output.w;
  std::vector<int> shown;
  for (const int patch : top_k(one.matches.distances, 100)) {
    const auto is_near = [&](int other) {
      return std::abs(patch / width - other / width) < 4 &&
             std::abs(patch % width - other % width) < 4;
    };
    if (shown.size() < most && std::ranges::none_of(shown, is_near)) shown.push_back(patch);
  }
  return shown;
}

Images draw_heat(const MatchedImage& one, int side) {
  // A gross defect raises the distance of every patch, so its own score then sets the scale.
  const float unit =
      std::max(std::isfinite(one.threshold) ? one.threshold : std::ranges::max(one.run.held_out),
               one.matches.score() / 1.5F);
  return draw_view(
      one.images, one.image, std::nullopt, side, [&](Colour pixel, double row, double column) {
        const float share = map_at(one.run.layer(), one.matches.distances, row, column) /
                            std::max(unit, 1e-6F),
                    heat = std::clamp(share - 0.5F, 0.0F, 1.0F);
        const Colour tint = heat_colour(heat);
        for (int c = 0; c < 3; ++c)
          pixel[c] = std::lerp(pixel[c], tint[c], std::min(1.4F * heat, 0.7F));
        return pixel;
      });
}

void draw_defects(const MatchedImage& one, const std::filesystem::path& data, Figure& figure) {
  constexpr double gap = 6, line = 13, whole = 220, part = (whole - line - gap) / 2;
  const DefectRun& run = one.run;
  const float score = one.matches.score();
  const double top = figure.height + 2 * gap + 2 * line;
  const std::string title =
      fmt::format("{}: {}, with a novelty of {:.3f} for a threshold of {:.3f}",
                  one.images.files[one.image].path.filename().string(),
                  score > one.threshold ? "defective" : "good", score, one.threshold);
  figure.texts.push_back({gap, top - gap - line, title, true});
  const auto place = [&](const Box& box, Images picture, const std::string& caption) {
    figure.texts.push_back({box.left, box.top - 4, caption});
    figure.pictures.push_back({box, std::move(picture)});
    figure.width = std::max(
        {figure.width, box.left + box.width + gap, 0.65 * Figure::font_size * title.size()});
  };
  constexpr int whole_pixels = 2 * whole, part_pixels = 2 * part;
  place({gap, top, whole, whole}, draw_view(one.images, one.image, std::nullopt, whole_pixels),
        "the image");
  place({2 * gap + whole, top, whole, whole}, draw_heat(one, whole_pixels),
        "unlike the good images: red, then yellow");
  double left = 4 * gap + 2 * whole;
  for (const int patch : patches_to_show(one)) {
    const auto draw = [&](const Images& images, int image, int position) {
      return draw_member(run.layer(), ClusterMode::spatial, {image, position, 0}, images,
                         part_pixels);
    };
    place({left, top, part, part}, draw(one.images, one.image, patch),
          fmt::format("distance {:.3f}", one.matches.distances[patch]));
    const Index example = run.examples[one.matches.centers[patch]];
    const auto image = static_cast<int>(example / run.positions());
    ImageFile file = run.good.files.at(image);
    file.path = data / run.relative_path(image);
    if (const Images good = run.decoded({&file, 1}); good.count() > 0) {
      place({left, top + whole - part, part, part},
            draw(good, 0, static_cast<int>(example % run.positions())), "nearest good patch");
    } else {
      note(
          "warning: a good patch is not shown, since {} is gone or has changed; --data says "
          "where the good images are",
          file.path.string());
    }
    left += part + gap;
  }
  figure.height = top + whole + gap;
}

}  // namespace parsimony
