// A run's report: one page that needs no other file.
#pragma once

#include "apps/common/saved_run.h"

namespace parsimony {

std::string report_html(const SavedRun& run, const Data& data);

}  // namespace parsimony
