#include "workflows/explaining/nearest_figure.h"

#include <glib.h>

#include "workflows/figures/pictures.h"

namespace parsimony {
namespace {

// Round the middle of what a position sees. It is wider than one step, so that its line does not
// hide a transformer's patch.
Outline box_of_patch(const Layer& layer, int position, const Colour& colour, int pen) {
  const ReceptiveField& field = layer.field;
  const double step = field.stride, side = 1.5 * step,
               inset = field.offset + (field.size - side) / 2;
  const int row = position / layer.output.w, column = position % layer.output.w;
  return {{inset + row * step, inset + column * step, side, side}, colour, pen, true};
}

// Names that differ mostly do so at their ends, so a long one loses its middle.
std::string without_middle(const std::string& name, long most) {
  std::string text = printable(name);
  const long letters = g_utf8_strlen(text.c_str(), -1), kept = most - 1;
  if (letters <= most) return text;
  const char *const start = text.c_str(), *const cut = g_utf8_offset_to_pointer(start, kept / 2);
  return std::string(start, cut) + "…" +
         g_utf8_offset_to_pointer(start, letters - (kept - kept / 2));
}

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

}  // namespace

std::string verdict_in_words(const NearestImages& why, const std::vector<std::string>& classes) {
  const auto in_words = [&](const NearestImages::Class& one) {
    return fmt::format("{} at {:.0f}%", classes[one.label], 100 * one.probability);
  };
  return (why.is_unknown ? "unknown: it is like none of the classes. The nearest is " : "") +
         in_words(why.top[0]) + (why.top.size() > 1 ? ", ahead of " + in_words(why.top[1]) : "");
}

std::string label_in_words(const TrainingImage& image, const std::vector<std::string>& classes) {
  return classes[image.label] + (image.is_guessed ? " (guessed)" : "");
}

void draw_nearest(const ImageSearch& search, const Images& images, int image,
                  const NearestImages& why, Figure& figure) {
  constexpr int gap = 6, line = 13, small = 160, across = 3, caption = 3 * line + gap,
                large = 2 * small + caption;
  const std::vector<std::string>& classes = search.run().record().classes;
  figure.width = std::max<double>(figure.width, 3 * gap + large + across * (small + gap));
  const auto write_line = [&](const std::string& text, bool bold = false) {
    figure.texts.push_back({gap, figure.height += line, text, bold});
    figure.width =
        std::max(figure.width, 2 * gap + (bold ? 0.7 : 0.61) * Figure::font_size * text.size());
  };
  const auto box = [&](int patch, int position, int pen) {
    const auto rank = std::ranges::find(why.patches, patch) - why.patches.begin();
    return box_of_patch(*search.patch_layer(), position, distinct_colours.at(rank), pen);
  };
  figure.height += gap / 2.0;
  write_line(verdict_in_words(why, classes), true);
  write_line(file_name_of(images.files[image].path) +
             (why.copies.empty()
                  ? ""
                  : ", which the run was trained on as " + label_in_words(why.copies[0], classes)));
  const double top = figure.height + gap;

  Overlay own;
  for (const int patch : why.patches) own.outlines.push_back(box(patch, patch, 6));
  figure.pictures.push_back(
      {{gap, top, large, large}, draw_view(images, image, std::nullopt, 2 * large, own)});
  if (!why.patches.empty())
    figure.texts.push_back(
        {gap, top + large + line, "Boxes of one colour are patches that match."});

  for (int i = 0; i < std::ssize(why.nearest); ++i) {
    const NearestImages::Near& near = why.nearest[i];
    const int row = i / across, column = i % across;
    const double x = 3 * gap + large + column * (small + gap), y = top + row * (small + caption);
    Overlay matched;
    for (const NearestImages::Match& match : near.matches)
      matched.outlines.push_back(box(match.patch, match.its_patch, 4));
    figure.pictures.push_back(
        {{x, y, small, small},
         draw_view(search.images(), near.image.number, std::nullopt, 2 * small, matched)});
    const bool is_guessed = near.image.is_guessed;
    figure.texts.push_back({x, y + small + line - 1,
                            without_middle(classes[near.image.label], is_guessed ? 17 : 26) +
                                (is_guessed ? " (guessed)" : ""),
                            near.image.label == why.top[0].label});
    figure.texts.push_back({x, y + small + 2 * line - 1,
                            fmt::format("similarity {:.2f}, rank {}", near.similarity, near.rank)});
    figure.texts.push_back(
        {x, y + small + 3 * line - 1, without_middle(file_name_of(near.image.path), 26)});
  }
  figure.height = top + large + caption + gap;
}

}  // namespace parsimony
