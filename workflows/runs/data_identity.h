// The one place that checks whether some data is a run's. Files may move, and change format.
#pragma once

#include "workflows/runs/run_folder.h"
#include "workflows/runs/run_record.h"

namespace parsimony {

// What has changed in the set as it was read, or nothing. If only names have, that is noted, and
// `data` takes the run's.
std::string change_in_set(const RunRecord& record, Data& data);
}  // namespace parsimony
