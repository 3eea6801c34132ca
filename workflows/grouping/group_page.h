// index.html, on which the groups are reviewed and labels.csv is made. It is groups.html with the
// data that its scripts need. docs/review.md describes it.
#pragma once

#include "workflows/grouping/grouping.h"
#include "workflows/text/text.h"

namespace parsimony {

// The browser keeps what is typed under the id in `notes`, and each image's fingerprint. Pictures
// that the page has no room for go into `out`, its folder.
std::string group_page(const Grouping& grouping, const Json& notes,
                       const std::filesystem::path& out);

}  // namespace parsimony
