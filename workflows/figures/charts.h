// Line charts, as SVG inside a page.
#pragma once

#include "workflows/text/text.h"

namespace parsimony::html {

struct Point {
  double x, y;
  double low = y, high = y;  // a band, where they differ
};

struct Series {
  std::string name;
  std::vector<Point> points = {};
};

// A number in each line of metrics that has it, by step.
Series series_of(std::string name, const std::vector<Json>& lines, const Json::json_pointer& number,
                 double factor = 1);
// The mean, least and greatest at each x.
Series over_seeds(std::string name, const std::vector<Series>& runs);

struct ChartOptions {
  bool logarithmic = false;
  std::string x_name = "step";
  std::vector<std::string> x_labels = {};  // for x = 0, 1, ...; the points are then marked
  bool legend = true;
};

// Adds the values of chart.html to a list, unless no series has a point. A long series is drawn as
// the means of a few hundred stretches.
void add_chart(Json& charts, const std::string& title, std::vector<Series> series,
               const ChartOptions& options = {});
// The values of key.html: how a chart draws its series number i.
Json legend_key(std::size_t i, const std::string& name);

}  // namespace parsimony::html
