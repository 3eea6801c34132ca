// A comparison of runs as a table.
#pragma once

#include "workflows/reports/table.h"

namespace parsimony {

// `format` is text, markdown, csv or json.
std::string format_comparison(const Comparison& comparison, const std::string& format);

}  // namespace parsimony
