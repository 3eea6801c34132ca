// A folder's labels from a table with the columns path and label. docs/data.md has the rules.
#pragma once

#include "datasets/folder_layout.h"

namespace parsimony {

// A partial table is the few labels that a folder has so far, perhaps none. Its folders are no
// splits.
enum class TableKind { whole, partial };

struct TableOptions {
  std::vector<std::string> known = {};  // classes that may differ only in case or spaces
  TableKind kind = TableKind::whole;
  std::string encoding = {};
};

// Throws with the lines at fault.
FolderLayout layout_by_table(const std::filesystem::path& folder,
                             const std::filesystem::path& table, const TableOptions& options = {});

}  // namespace parsimony
