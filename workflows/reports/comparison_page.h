// Several runs on one page: what differs, their curves, and their scores.
#pragma once

#include <string>
#include <vector>

namespace parsimony {

std::string comparison_html(const std::vector<std::string>& folders);

}  // namespace parsimony
