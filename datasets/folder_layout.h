// The one place that decides which of a folder's images are for training, validation and testing,
// and what their classes are. docs/data.md has the rules.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// Throws if the folder can be read in two ways.
FolderLayout find_layout(const std::filesystem::path& folder, const Listing& listing = {});

// What a folder's name says that its images are for: training_set, seg_test, TrainData, val2017.
enum class Role { none, train, validation, test, unlabelled };
Role role_named(const std::string& name);

}  // namespace parsimony
