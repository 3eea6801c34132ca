// The files that parsimony-group writes. docs/groups.md describes them.
#pragma once

#include "workflows/grouping/answers.h"
#include "workflows/grouping/grouping.h"

namespace parsimony {

struct GroupFolder {
  std::filesystem::path path;

  // photos-groups, for a folder called photos.
  static GroupFolder usual_for(const std::filesystem::path& data) {
    return {weakly_canonical(absolute(data / "x")).parent_path().filename().string() + "-groups"};
  }

  std::filesystem::path named() const { return path / "named.csv"; }
  std::filesystem::path page() const { return path / "index.html"; }

  // Throws if it cannot be written, or if a file of the user's would be replaced.
  void check() const;
  // read_answers() is called at the last moment. A table that was edited, or is one of `inputs`, is
  // copied before it is replaced.
  void write(const Grouping& grouping, const std::function<Answers()>& read_answers,
             const std::vector<std::string>& inputs, bool has_names) const;
};

}  // namespace parsimony
