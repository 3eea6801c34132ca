// The part of a classifier's report that is about its classes and labels.
#pragma once

#include "workflows/runs/saved_run.h"

namespace parsimony {

// Values for report.html. `test` is the run's score on data.test, which may be empty.
Json class_sections(const SavedRun& run, const Data& data, const Evaluation& test);

}  // namespace parsimony
