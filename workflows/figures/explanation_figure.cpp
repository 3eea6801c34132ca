#include "workflows/figures/explanation_figure.h"

#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

constexpr double edge_points = 6, text_pitch = 13, patch_points = 56, concept_pitch = 60,
                 photo_points = 296;
constexpr std::size_t patches_shown = 5;

double contribution_of(const Explanation::Sum& sum, int id) {
  return std::ranges::find(sum.parts, id, &Explanation::Part::id)->contribution;
}

// The strongest for the class or against it, and last the one that most favours the runner-up.
std::vector<Explanation::Part> parts_to_show(const Explanation& why) {
  std::vector<Explanation::Part> parts = why.best.parts;
  const auto lead = [&](const Explanation::Part& part) {
    return contribution_of(why.runner_up, part.id) - part.contribution;
  };
  if (parts.size() <= distinct_colours.size()) return parts;
  const auto last = parts.begin() + distinct_colours.size() - 1,
             contrast = std::ranges::max_element(last, parts.end(), {}, lead);
  if (lead(*contrast) > 0) *last = *contrast;
  parts.resize(distinct_colours.size());
  return parts;
}

// A shown concept's region has a border of its colour, and the rest of the image is dimmed.
Overlay regions_of(const Layer& layer, const std::vector<int>& ids,
                   const std::vector<Explanation::Part>& shown, double pen) {
  const auto id_at = [&](double row, double column) {
    return ids[std::lround(position_at(layer, row, layer.output.h)) * layer.output.w +
               std::lround(position_at(layer, column, layer.output.w))];
  };
  return [=, &shown](Colour pixel, double row, double column) {
    const int id = id_at(row, column);
    const std::size_t rank = std::ranges::find(shown, id, &Explanation::Part::id) - shown.begin();
    if (rank == shown.size()) return Colour{0.55F * pixel[0], 0.55F * pixel[1], 0.55F * pixel[2]};
    for (const double down : {-pen, pen}) {
      for (const double across : {-pen, pen}) {
        if (id_at(row + down, column + across) != id) return distinct_colours[rank];
      }
    }
    return pixel;
  };
}

std::string sum_in_words(const Explanation::Sum& sum, const std::vector<Explanation::Part>& shown,
                         const std::string& name) {
  double of_shown = 0;
  for (const Explanation::Part& part : shown) of_shown += contribution_of(sum, part.id);
  return fmt::format(
      "{}: logit {:.2f} = these concepts {:+.2f}, the others {:+.2f}, bias {:+.2f}, remainder "
      "{:+.2f}",
      name, sum.logit, of_shown, in_hundredths(sum.logit - sum.bias - sum.remainder - of_shown),
      in_hundredths(sum.bias), in_hundredths(sum.remainder));
}

}  // namespace

void draw_explanation(Concepts& concepts, const Images& images, int image, const Explanation& why,
                      Figure& figure) {
  const std::vector<std::string>& classes = concepts.run().record().classes;
  const std::string &name = classes[why.best.label], &rival = classes[why.runner_up.label];
  const std::vector<Explanation::Part> shown = parts_to_show(why);
  const auto write = [&](double left, double baseline, const std::string& text, bool bold = false) {
    figure.texts.push_back({left, baseline, text, bold});
    figure.width = std::max(
        figure.width, left + (bold ? 0.7 : 0.61) * Figure::font_size * text.size() + edge_points);
  };
  const double start = figure.height + edge_points, top = start + 2 * text_pitch + edge_points,
               left = 2 * edge_points + photo_points, patches_left = left + 10,
               text_left = patches_left + patches_shown * (patch_points + 2) + edge_points;
  write(edge_points, start + 10,
        fmt::format("{} at {:.0f}%, ahead of {} at {:.0f}%", name, 100 * why.best.probability,
                    rival, 100 * why.runner_up.probability),
        true);
  write(edge_points, start + 10 + text_pitch, images.files[image].path.filename());
  figure.pictures.push_back(
      {{edge_points, top, photo_points, photo_points},
       draw_view(images, image, std::nullopt, 2 * static_cast<int>(photo_points),
                 regions_of(concepts.layer(), why.ids, shown, images.height / 140.0))});

  for (std::size_t rank = 0; rank < shown.size(); ++rank) {
    const auto& [id, share, contribution] = shown[rank];
    const double y = top + rank * concept_pitch;
    figure.pictures.push_back({{left, y, 7, patch_points}, strip_of({distinct_colours[rank]})});
    write(text_left, y + 11, fmt::format("concept {}, {:.0f}% of the image", id, 100 * share),
          true);
    write(text_left, y + 11 + text_pitch, fmt::format("{:+.2f} for {}", contribution, name));
    write(text_left, y + 11 + 2 * text_pitch,
          fmt::format("{:+.2f} for {}", contribution_of(why.runner_up, id), rival));
    const auto cluster = std::ranges::find(concepts.survey(), id, &ClusterSurvey::number);
    const bool has_members = cluster != concepts.survey().end();
    write(text_left, y + 11 + 3 * text_pitch,
          "in training: " + (has_members ? cluster->dominant_classes(classes, 1) : "not seen"));
    for (std::size_t i = 0; has_members && i < std::min(patches_shown, cluster->nearest.size());
         ++i)
      figure.pictures.push_back(
          {{patches_left + i * (patch_points + 2), y, patch_points, patch_points},
           draw_member(concepts.layer(), ClusterMode::spatial, cluster->nearest[i],
                       concepts.sample(), 2 * static_cast<int>(patch_points))});
  }
  const double foot = top + photo_points + text_pitch + 2;
  write(edge_points, foot, sum_in_words(why.best, shown, name));
  write(edge_points, foot + text_pitch, sum_in_words(why.runner_up, shown, rival));
  figure.height = foot + text_pitch + 2 * edge_points;
}

}  // namespace parsimony
