// Pages, from the Mustache templates in workflows/templates. The code gives them values and never
// markup, and every value is escaped as it goes in.
#pragma once

#include "datasets/dataset.h"
#include "workflows/text/text.h"

namespace parsimony::html {

// Null, false, an empty text and an empty list all skip a section.
std::string render(const std::string& file, const Json& values);
// `kind` is such as "report", and names the template of the body.
std::string page(const std::string& title, const std::string& kind, Json values);

// The values of table.html. The first row is the heading.
Json table(const std::vector<std::vector<std::string>>& rows);
// The values of image.html.
Json image(const Images& picture, const std::string& description);
// As PNG, or as the much smaller JPEG.
std::string data_url(const Images& picture, bool exact);

}  // namespace parsimony::html
