// The one place that checks whether some data is a run's. Files may move, and change format.
#pragma once

#include "apps/runs/run_folder.h"
#include "apps/runs/run_record.h"

namespace parsimony {

// What has changed in the set as it was read, or nothing. If only names have, that is noted, and
// `data` takes the run's.
std::string change_in_set(const RunRecord& record, const RunFolder& folder, Data& data);
// What has changed in the images that the settings select for training, or nothing.
std::string change_in_selection(const RunRecord& record, const Data& selected);

// In compat/, for a run whose checkpoint has a fingerprint and no identity.
std::string fingerprint_of(const Data& selected);
std::string change_by_fingerprint(const RunRecord& record, const RunFolder& folder, Data& data);

}  // namespace parsimony
