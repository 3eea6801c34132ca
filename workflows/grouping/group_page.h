// index.html: the groups, and the form that makes labels.csv. labelling.js is its script.
#pragma once

#include "workflows/grouping/grouping.h"

namespace parsimony {

// The browser keeps what is typed under the names of the images' folder and of `out`.
std::string group_page(const Grouping& grouping, const std::filesystem::path& out);

}  // namespace parsimony
