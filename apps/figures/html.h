// The pieces of the report's page. Text goes in as text: each function escapes what it is given.
#pragma once

#include "datasets/dataset.h"

namespace parsimony::html {

std::string escape(std::string_view text);

// The first row is the heading.
std::string table(const std::vector<std::vector<std::string>>& rows);

std::string paragraph(const std::string& text);
// `kind` is such as "report".
std::string page(const std::string& title, const std::string& kind, const std::string& body);

// As PNG, or as the much smaller JPEG.
std::string data_url(const Images& picture, bool exact);
std::string image(const Images& picture, std::string_view description);

// Rows are true classes and columns predicted ones.
std::string confusion_matrix(const std::vector<std::string>& classes, std::span<const int> labels,
                             std::span<const int> predictions);

}  // namespace parsimony::html
