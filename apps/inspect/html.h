// The pieces of the report's page. Text goes in as text: each function escapes what it is given.
#pragma once

#include "datasets/dataset.h"

namespace parsimony::html {

std::string escape(std::string_view text);

// The first row is the heading.
std::string table(const std::vector<std::vector<std::string>>& rows);

// With the picture inside the tag.
std::string image(const Images& picture, std::string_view description);

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;  // step, value
};

// Empty if no series has a point.
std::string line_chart(std::string_view title, std::vector<Series> series,
                       bool logarithmic = false);

// Rows are true classes and columns predicted ones.
std::string confusion_matrix(const std::vector<std::string>& classes, std::span<const int> labels,
                             std::span<const int> predictions);

}  // namespace parsimony::html
