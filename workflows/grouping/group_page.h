// index.html: the groups, and the form that makes labels.csv. labelling.js is its script.
#pragma once

#include "workflows/grouping/grouping.h"
#include "workflows/text/text.h"

namespace parsimony {

// The browser keeps what is typed under the id in `notes`, and each image's fingerprint. Pictures
// that the page has no room for go into `out`, its folder.
std::string group_page(const Grouping& grouping, const Json& notes,
                       const std::filesystem::path& out);

}  // namespace parsimony
