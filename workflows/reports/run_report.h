// A run's report: one page that needs no other file.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

std::string report_html(const SavedRun& run, const Data& data);
// Before the first checkpoint: the curves so far, and the settings.
std::string early_report_html(const RunFolder& folder);

}  // namespace parsimony
