#include "workflows/figures/figure.h"

#include <cairo-pdf.h>
#include <pango/pangocairo.h>

#include <set>

#include "workflows/figures/html.h"
#include "workflows/text/text.h"

namespace parsimony {
namespace {

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;

cairo_status_t append_to_string(void* to, const unsigned char* bytes, unsigned size) {
  static_cast<std::string*>(to)->append(reinterpret_cast<const char*>(bytes), size);
  return CAIRO_STATUS_SUCCESS;
}

Surface surface_of(const Images& picture) {
  Surface surface(cairo_image_surface_create(CAIRO_FORMAT_RGB24, picture.width, picture.height),
                  cairo_surface_destroy);
  auto* to = reinterpret_cast<std::uint32_t*>(cairo_image_surface_get_data(surface.get()));
  for (std::size_t at = 0; to && at < picture.pixels.size(); at += 3)
    *to++ = picture.pixels[at] << 16 | picture.pixels[at + 1] << 8 | picture.pixels[at + 2];
  cairo_surface_mark_dirty(surface.get());
  return surface;
}

// False if a letter is in no font.
bool write_text(cairo_t* pen, const Figure::Text& text) {
  const std::unique_ptr<PangoLayout, void (*)(void*)> layout(pango_cairo_create_layout(pen),
                                                             g_object_unref);
  const std::unique_ptr<PangoFontDescription, void (*)(PangoFontDescription*)> font(
      pango_font_description_from_string(text.bold ? "Sans Bold" : "Sans"),
      pango_font_description_free);
  pango_font_description_set_absolute_size(font.get(), Figure::font_size * PANGO_SCALE);
  pango_layout_set_font_description(layout.get(), font.get());
  pango_context_set_round_glyph_positions(pango_layout_get_context(layout.get()), FALSE);
  pango_layout_set_text(layout.get(), printable(text.text).c_str(), -1);
  cairo_move_to(pen, text.left, text.baseline);
  pango_cairo_show_layout_line(pen, pango_layout_get_line_readonly(layout.get(), 0));
  return pango_layout_get_unknown_glyphs_count(layout.get()) == 0;
}

void paint(const Figure& figure, cairo_surface_t* surface, double scale) {
  const std::unique_ptr<cairo_t, decltype(&cairo_destroy)> owner(cairo_create(surface),
                                                                 cairo_destroy);
  cairo_t* const pen = owner.get();
  cairo_scale(pen, scale, scale);
  cairo_set_source_rgb(pen, 1, 1, 1);
  cairo_paint(pen);
  for (const auto& [box, picture] : figure.pictures) {
    cairo_save(pen);
    cairo_translate(pen, box.left, box.top);
    cairo_scale(pen, box.width / picture.width, box.height / picture.height);
    cairo_set_source_surface(pen, surface_of(picture).get(), 0, 0);
    cairo_pattern_set_filter(cairo_get_source(pen), CAIRO_FILTER_NEAREST);
    cairo_paint(pen);
    cairo_restore(pen);
  }
  cairo_set_source_rgb(pen, 0.1, 0.1, 0.1);
  std::set<std::string> without_font;
  for (const Figure::Text& text : figure.texts) {
    if (!write_text(pen, text)) without_font.insert(text.text);
  }
  if (!without_font.empty())
    note(
        "warning: no font here has all the letters of '{}', so boxes stand for some; install one, "
        "such as fonts-noto, or write an SVG",
        *without_font.begin());
  if (cairo_status(pen) != CAIRO_STATUS_SUCCESS)
    throw Error("cannot draw the figure ({}); try fewer --rows or --members",
                cairo_status_to_string(cairo_status(pen)));
}

// Cairo's own SVG would turn the text into outlines.
Json svg_values(const Figure& figure) {
  Json values = {
      {"width", figure.width}, {"height", figure.height}, {"font_size", Figure::font_size}};
  for (const auto& [box, picture] : figure.pictures)
    values["pictures"].push_back({{"x", box.left},
                                  {"y", box.top},
                                  {"width", box.width},
                                  {"height", box.height},
                                  {"source", html::data_url(picture, true)}});
  for (const Figure::Text& text : figure.texts)
    values["texts"].push_back({{"x", text.left},
                               {"y", text.baseline},
                               {"bold", text.bold},
                               {"text", printable(text.text)}});
  return values;
}

}  // namespace

std::string Figure::encode(const std::filesystem::path& name) const {
  const auto ends_in = [&](const char* suffix) {
    return strcasecmp(name.extension().c_str(), suffix) == 0;
  };
  if (ends_in(".svg")) return html::render("figure.svg", svg_values(*this));
  if (ends_in(".html") || ends_in(".htm"))
    return html::page("Explanations", "explanations", svg_values(*this));
  std::string bytes;
  if (ends_in(".pdf")) {
    const Surface page(cairo_pdf_surface_create_for_stream(append_to_string, &bytes, width, height),
                       cairo_surface_destroy);
    paint(*this, page.get(), 1);
    cairo_surface_finish(page.get());
    return bytes;
  }
  const double scale =
      std::min(2.0, 32000 / std::max(width, height));  // Cairo's limit is 32,767 pixels
  const Surface page(cairo_image_surface_create(CAIRO_FORMAT_RGB24, static_cast<int>(scale * width),
                                                static_cast<int>(scale * height)),
                     cairo_surface_destroy);
  paint(*this, page.get(), scale);
  cairo_surface_write_to_png_stream(page.get(), append_to_string, &bytes);
  return bytes;
}

}  // namespace parsimony
