// The part of a classifier's report that says how far its confidence can be trusted.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

// The values of report.html's section, from the run's answers for the test images.
Json confidence_section(const SavedRun& run, const Labels& labels, const Evaluation& test);

}  // namespace parsimony
