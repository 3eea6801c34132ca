#include "apps/inspect/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "datasets/image_files.h"
#include "datasets/input.h"

namespace parsimony::html {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    unsigned group = 0;
    for (std::size_t i = 0; i < count; ++i)
      group |= static_cast<unsigned char>(bytes[at + i]) << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= count ? digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

// A range of values, widened to round ticks, and the pixels that it maps to.
class Axis {
 public:
  Axis(double least, double most, bool whole_ticks, double from, double to) : from_(from), to_(to) {
    const double rough = std::max(most > least ? (most - least) / 5 : 1, whole_ticks ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first_ = std::floor(least / tick_);
    count_ = std::max(static_cast<int>(std::ceil(most / tick_) - first_), 1);
  }

  double pixel(double value) const {
    return from_ + (to_ - from_) * (value / tick_ - first_) / count_;
  }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= count_; ++i) values.push_back((first_ + i) * tick_);
    return values;
  }

 private:
  double from_, to_, tick_, first_;
  int count_;
};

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

std::string image(const Images& picture, std::string_view description) {
  return fmt::format(R"(<img alt="{}" width="{}" height="{}" src="data:image/png;base64,{}">)",
                     escape(description), picture.width, picture.height,
                     base64(encode_png(picture)));
}

std::string line_chart(std::string_view title, std::vector<Series> series, bool logarithmic) {
  double last_step = 0, least = INFINITY, most = -INFINITY;
  for (Series& one : series) {
    std::erase_if(one.points, [&](const auto& point) { return logarithmic && point.second <= 0; });
    for (auto& [step, value] : one.points) {
      if (logarithmic) value = std::log10(value);
      last_step = std::max(last_step, step);
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  std::erase_if(series, [](const Series& one) { return one.points.empty(); });
  if (series.empty()) return "";

  const Axis x(0, last_step, true, 48, 396), y(least, most, logarithmic, 204, 10);
  std::string text = fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg role="img" aria-label="{0}" viewBox="0 0 420 240">)",
      escape(title));
  for (const double tick : y.ticks()) {
    text += fmt::format(
        R"(<path class="grid" d="M48 {0:.1f}H396"/><text x="42" y="{0:.1f}" dy="4" text-anchor="end">{1:g}</text>)",
        y.pixel(tick), logarithmic ? std::pow(10, tick) : tick);
  }
  for (const double tick : x.ticks())
    text += fmt::format(R"(<text x="{:.1f}" y="220" text-anchor="middle">{:.0f}</text>)",
                        x.pixel(tick), tick);
  text += R"(<text x="222" y="236" text-anchor="middle">step</text>)";
  std::string legend;
  for (std::size_t i = 0; i < series.size(); ++i) {
    std::string path;
    for (const auto& [step, value] : series[i].points)
      path +=
          fmt::format("{}{:.1f} {:.1f}", path.empty() ? "M" : "L", x.pixel(step), y.pixel(value));
    text += fmt::format(R"(<path class="line s{}{}" d="{}h0"/>)", i % 8,
                        series[i].points.size() == 1 ? " dot" : "", path);
    legend += fmt::format(R"(<span class="key s{}"></span>{} )", i % 8, escape(series[i].name));
  }
  return text + fmt::format("</svg><p class=\"legend\">{}</p></figure>\n", legend);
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
