// A command's --out, which never takes the place of something that it did not make.
#pragma once

#include "apps/inspect/commands.h"
#include "datasets/dataset.h"
#include "engine/files/atomic_file.h"

namespace parsimony {

// Before the work, so that a bad path is found at once. `suffixes` are like "png|svg".
void check_output(const InspectArguments& arguments, const std::filesystem::path& path,
                  const std::string& suffixes);
AtomicFile open_output(const InspectArguments& arguments, const std::filesystem::path& path,
                       const std::string& suffixes);

// A figure may replace an earlier picture, unless that is one of these.
void refuse_to_replace(const std::filesystem::path& path, const std::vector<ImageFile>& inputs);

}  // namespace parsimony
