// A folder's labels from a table with the columns path and label. docs/data.md has the rules.
#pragma once

#include "datasets/folder_layout.h"

namespace parsimony {

// A partial table is the few labels that a folder has so far, perhaps none. Its folders are no
// splits.
enum class TableKind { whole, partial };

// Throws with the lines at fault. `known` are classes that may differ only in case or spaces.
FolderLayout layout_by_table(const std::filesystem::path& folder,
                             const std::filesystem::path& table,
                             const std::vector<std::string>& known = {},
                             TableKind kind = TableKind::whole);

}  // namespace parsimony
