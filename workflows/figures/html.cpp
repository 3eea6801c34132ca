#include "workflows/figures/html.h"

#include <glib.h>

#include <kainjow/mustache.hpp>

#include "datasets/files/input.h"
#include "datasets/image_files.h"

namespace parsimony::html {

using TemplateData = kainjow::mustache::data;

static TemplateData template_data(const Json& value) {
  if (value.is_boolean() || value.empty() || value == "") return value == true;
  if (!value.is_structured()) return display_name(value_text(value));
  TemplateData all(value.is_array() ? TemplateData::type::list : TemplateData::type::object);
  for (const auto& entry : value.items())
    value.is_array() ? all.push_back(template_data(entry.value()))
                     : all.set(entry.key(), template_data(entry.value()));
  return all;
}

std::string render(const std::string& file, const Json& values) {
  const auto templates = embedded_workflow_files();
  TemplateData data = template_data(values);
  for (const auto& [name, text] : templates) data.set(std::string(name), std::string(text));
  kainjow::mustache::mustache whole{std::string(templates.at(file))};
  std::string text = whole.render(data);
  if (!whole.is_valid()) throw Error("the template {} is wrong: {}", file, whole.error_message());
  return text;
}

std::string page(const std::string& title, const std::string& kind, Json values) {
  values.update(
      {{"title", title}, {"kind", kind}, {"body", embedded_workflow_files().at(kind + ".html")}});
  return render("page.html", values);
}

Json table(const std::vector<std::vector<std::string>>& rows) {
  Json values = {{"heading", rows.at(0)}, {"rows", Json::array()}};
  for (const auto& row : std::span(rows).subspan(1)) values["rows"].push_back({{"cells", row}});
  return values;
}

Json image(const Images& picture, const std::string& description) {
  return {{"alt", description},
          {"width", picture.width},
          {"height", picture.height},
          {"source", data_url(picture, false)}};
}

std::string data_url(const Images& picture, bool exact) {
  const std::string bytes = exact ? encode_png(picture) : encode_jpeg(picture);
  const std::unique_ptr<char, void (*)(void*)> text(
      g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()), g_free);
  return fmt::format("data:image/{};base64,{}", exact ? "png" : "jpeg", text.get());
}

}  // namespace parsimony::html
