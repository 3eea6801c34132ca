#include "workflows/figures/charts.h"

#include <cmath>

#include <numeric>

namespace parsimony::html {
namespace {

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

std::vector<Point> thinned(const std::vector<Point>& points) {
  const std::size_t stretch = points.size() / 400 + 1;
  std::vector<Point> means;
  for (std::size_t first = 0; first < points.size(); first += stretch) {
    const auto some = std::span(points).subspan(first, std::min(stretch, points.size() - first));
    Point& mean = means.emplace_back(Point{0, 0});
    for (const Point& point : some) {
      for (const auto part : {&Point::x, &Point::y, &Point::low, &Point::high})
        mean.*part += point.*part / static_cast<double>(some.size());
    }
  }
  return means;
}

// Eight colours, and then the same again with dashes.
std::string style_of(std::size_t i) { return fmt::format("s{} d{}", i % 8, i / 8 % 3); }

Json draw_series(const std::vector<Point>& points, std::size_t number, const Axis& x, const Axis& y,
                 bool marked) {
  std::string line, upper, lower, marks;
  const auto at = [&](double across, double up) {
    return fmt::format("{:.1f} {:.1f}", x.pixel(across), y.pixel(up));
  };
  for (const Point& point : points) {
    line += (line.empty() ? "M" : "L") + at(point.x, point.y);
    upper += (upper.empty() ? "M" : "L") + at(point.x, point.high);
    lower.insert(0, "L" + at(point.x, point.low));
    if (marked || points.size() == 1) marks += "M" + at(point.x, point.y) + "h0";
  }
  const bool banded =
      std::ranges::any_of(points, [](const Point& point) { return point.low < point.high; });
  return {{"band", banded ? upper + lower : ""},
          {"colour", number % 8},
          {"style", style_of(number)},
          {"path", line},
          {"marks", marks}};
}

}  // namespace

Series series_of(std::string name, const std::vector<Json>& lines, const Json::json_pointer& number,
                 double factor) {
  Series series{std::move(name)};
  for (const Json& line : lines) {
    if (line.contains(number) && line[number].is_number())
      series.points.push_back({line["step"], factor * line[number].get<double>()});
  }
  return series;
}

Series over_seeds(std::string name, const std::vector<Series>& runs) {
  std::map<double, std::vector<double>> values;
  for (const Series& run : runs) {
    for (const Point& point : run.points) values[point.x].push_back(point.y);
  }
  Series series{std::move(name)};
  for (const auto& [x, all] : values) {
    series.points.push_back({x,
                             std::reduce(all.begin(), all.end()) / static_cast<double>(all.size()),
                             std::ranges::min(all), std::ranges::max(all)});
  }
  return series;
}

Json legend_key(std::size_t i, const std::string& name) {
  return {{"style", style_of(i)}, {"name", name}};
}

void add_chart(Json& charts, const std::string& title, std::vector<Series> series,
               const ChartOptions& options) {
  double last = 0, least = INFINITY, most = -INFINITY;
  for (Series& one : series) {
    std::erase_if(one.points,
                  [&](const Point& point) { return options.logarithmic && point.low <= 0; });
    one.points = thinned(one.points);
    for (Point& point : one.points) {
      if (options.logarithmic)
        point = {point.x, std::log10(point.y), std::log10(point.low), std::log10(point.high)};
      last = std::max(last, point.x);
      least = std::min(least, point.low);
      most = std::max(most, point.high);
    }
  }
  if (least > most) return;

  const bool labelled = !options.x_labels.empty();
  const Axis x(0, last, true, labelled ? 80 : 48, labelled ? 370 : 396),
      y(least, most, options.logarithmic, 204, 10);
  Json& chart = charts.emplace_back(Json{{"caption", title}, {"x_name", options.x_name}});
  const auto add_tick = [&](const char* ticks, double pixel, const std::string& text) {
    chart[ticks].push_back({{"at", fmt::format("{:.1f}", pixel)}, {"text", text}});
  };
  for (const double tick : y.ticks())
    add_tick("y_ticks", y.pixel(tick),
             fmt::format("{:g}", options.logarithmic ? std::pow(10, tick) : tick));
  for (std::size_t i = 0; i < options.x_labels.size(); ++i)
    add_tick("x_ticks", x.pixel(static_cast<double>(i)), options.x_labels[i]);
  for (const double tick : labelled ? std::vector<double>{} : x.ticks())
    add_tick("x_ticks", x.pixel(tick), fmt::format("{:.0f}", tick));
  for (std::size_t i = 0; i < series.size(); ++i) {
    if (series[i].points.empty()) continue;
    chart["lines"].push_back(draw_series(series[i].points, i, x, y, labelled));
    if (options.legend) chart["legend"].push_back(legend_key(i, series[i].name));
  }
}

}  // namespace parsimony::html
