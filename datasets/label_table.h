// A folder's classes and splits from tables of labels. docs/data.md has the rules.
#pragma once

#include "datasets/folder_layout.h"

namespace parsimony {

// A partial table is the few labels that a folder has so far, perhaps none. Its folders are no
// splits, and the labels of images that have gone are only noted.
enum class TableKind { whole, partial };

struct TableOptions {
  std::vector<std::string> known = {};  // classes that are taken as they are spelt
  TableKind kind = TableKind::whole;
  std::string encoding = {};
  Listing listing = {};
  bool without_guesses =
      false;  // pass over a run's guesses, as partial tables do, and those of named.csv
};

// Throws with the lines at fault.
FolderLayout layout_by_tables(const std::filesystem::path& folder,
                              const std::vector<std::string>& tables,
                              const TableOptions& options = {});

// Whether any is a named.csv that still has guesses in it.
bool holds_guesses(const std::vector<std::string>& tables, const std::string& encoding);
// The files that those guesses are about.
std::set<std::filesystem::path> guessed_files(const std::filesystem::path& folder,
                                              const std::vector<std::string>& tables,
                                              const std::string& encoding);

// The tables that Hugging Face and Roboflow put in a set's folder, or in that of each split.
std::vector<std::string> tables_in(const std::filesystem::path& folder,
                                   const TableOptions& options = {});

// By `tables`, or else by those that the folder has, or else by its class folders.
FolderLayout labelled_layout(const std::filesystem::path& folder, std::vector<std::string> tables,
                             const TableOptions& options = {});

}  // namespace parsimony
