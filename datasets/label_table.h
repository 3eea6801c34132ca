// A folder's labels from a table with the columns path and label. docs/data.md has the rules.
#pragma once

#include "datasets/folder_layout.h"

namespace parsimony {

// Throws with the lines at fault. `known` are classes that may differ only in case or spaces.
FolderLayout layout_by_table(const std::filesystem::path& folder,
                             const std::filesystem::path& table,
                             const std::vector<std::string>& known = {});

}  // namespace parsimony
