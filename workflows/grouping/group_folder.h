// The files that parsimony-group writes. docs/groups.md describes them.
#pragma once

#include "workflows/grouping/grouping.h"

namespace parsimony {

struct GroupFolder {
  std::filesystem::path path;

  std::filesystem::path page() const { return path / "index.html"; }
  std::filesystem::path questions() const { return path / "ask.csv"; }

  // Throws if it cannot be written, or if a file of the user's would be replaced.
  void check() const;
  // The labels that were typed into ask.csv, which are `answered`, stay there.
  void write(const Grouping& grouping, const std::vector<int>& answered) const;
};

}  // namespace parsimony
