// The one place that decides which of a folder's images are for training, validation and testing,
// and what their classes are. docs/data.md has the rules.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct FolderLayout {
  std::vector<std::string> classes = {};
  std::vector<ImageFile> train = {}, validation = {}, test = {};  // no test images: split `train`
  std::vector<std::string> notes = {};
  bool has_splits = false;
};

// Throws if the folder can be read in two ways.
FolderLayout find_layout(const std::filesystem::path& folder);

}  // namespace parsimony
