// The one place that checks whether some data is a run's. Files may move, and change format.
#pragma once

#include "apps/common/run_folder.h"
#include "apps/common/run_record.h"

namespace parsimony {

// Each split's count and checksum, and each class's size.
Json identity_of(const Data& as_read);
// Of the images that training draws from.
std::uint32_t selection_checksum(const Data& selected);
// The same as version 1 had it, which is all that its runs know of their data.
std::string fingerprint_of(const Data& selected);

// What has changed in the set as it was read, or nothing. If only names have, that is noted, and
// `data` takes the run's.
std::string change_in_set(const RunRecord& record, const RunFolder& folder, Data& data);
// What has changed in the images that the settings select for training, or nothing.
std::string change_in_selection(const RunRecord& record, const Data& selected);

}  // namespace parsimony
