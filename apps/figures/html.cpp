#include "apps/figures/html.h"

#include <glib.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "apps/terminal/text.h"
#include "datasets/files/input.h"
#include "datasets/image_files.h"

namespace parsimony::html {
namespace {

std::string base64(std::string_view bytes) {
  const std::unique_ptr<char, void (*)(void*)> text(
      g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()), g_free);
  return text.get();
}

std::string labelled_matrix(const std::vector<std::string>& classes,
                            std::map<std::pair<int, int>, int> counts,
                            const std::vector<int>& totals) {
  std::string text = R"(<div class="scroll"><table class="confusion"><tr><th></th>)";
  for (const std::string& name : classes)
    text += fmt::format("<th><span>{}</span></th>", escape(name));
  for (int i = 0; i < std::ssize(classes); ++i) {
    text += fmt::format("</tr>\n<tr><th>{}</th>", escape(classes[i]));
    for (int j = 0; j < std::ssize(classes); ++j) {
      const int count = counts[{i, j}];
      const double shade = std::sqrt(1.0 * count / std::max(totals[i], 1));
      text += count == 0 ? "<td></td>"
                         : fmt::format(R"(<td style="background:rgba(29,95,168,{:.2f}){}">{}</td>)",
                                       shade, shade > 0.65 ? ";color:#fff" : "", count);
    }
  }
  return text + "</tr></table></div>\n";
}

// Too many classes for a table: each cell names itself when the pointer rests on it.
std::string shaded_matrix(const std::vector<std::string>& classes,
                          const std::map<std::pair<int, int>, int>& counts,
                          const std::vector<int>& totals) {
  std::string text = fmt::format(
      R"(<svg class="confusion" role="img" aria-label="Confusion matrix" viewBox="0 0 {0} {0}">)",
      classes.size());
  for (const auto& [cell, count] : counts) {
    text += fmt::format(
        R"(<rect x="{}" y="{}" width="1" height="1" opacity="{:.2f}"><title>{} as {}: {}</title></rect>)",
        cell.second, cell.first, std::sqrt(1.0 * count / totals[cell.first]),
        escape(classes[cell.first]), escape(classes[cell.second]), count);
  }
  return text + "</svg>\n";
}

}  // namespace

std::string escape(std::string_view text) {
  static const std::map<char, std::string_view> entities = {
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string result;
  for (const char& c : as_utf8(std::string(text)))
    result += entities.contains(c) ? entities.at(c) : std::string_view(&c, 1);
  return result;
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text = R"(<div class="scroll"><table>)";
  for (const auto& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escape(cell));
    text += "</tr>\n";
  }
  return text + "</table></div>\n";
}

std::string paragraph(const std::string& text) {
  return "<p class=\"note\">" + escape(text) + "</p>\n";
}

std::string page(const std::string& title, const std::string& kind, const std::string& body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}: Parsimony {1}</title><style>
{2}</style></head><body><h1>{0}</h1>
{3}</body></html>
)",
                     escape(title), kind, embedded_app_files().at("report.css"), body);
}

std::string data_url(const Images& picture, bool exact) {
  return exact ? "data:image/png;base64," + base64(encode_png(picture))
               : "data:image/jpeg;base64," + base64(encode_jpeg(picture));
}

std::string image(const Images& picture, std::string_view description) {
  return fmt::format(R"(<img alt="{}" width="{}" height="{}" src="{}">)", escape(description),
                     picture.width, picture.height, data_url(picture, false));
}

std::string confusion_matrix(const std::vector<std::string>& classes, std::span<const int> labels,
                             std::span<const int> predictions) {
  std::map<std::pair<int, int>, int> counts;
  std::vector<int> totals(classes.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    ++counts[{labels[i], predictions[i]}];
    ++totals[labels[i]];
  }
  return classes.size() <= 30 ? labelled_matrix(classes, counts, totals)
                              : shaded_matrix(classes, counts, totals);
}

}  // namespace parsimony::html
