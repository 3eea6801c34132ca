// Finds the image that a row of a table means.
#pragma once

#include <map>
#include <set>

#include "datasets/dataset.h"

namespace parsimony {

class ImageIndex {
 public:
  // A name is relative to the first of `bases` under which it is found.
  ImageIndex(const std::vector<ImageFile>& images, std::vector<std::filesystem::path> bases);

  // It may have backslashes, other case or no suffix, or be a file's name alone. Throws if that
  // fits no image, or several. A whole name may also be of a file that is not listed.
  std::filesystem::path find(const std::string& name) const;

 private:
  using Matches = std::set<std::filesystem::path>;
  Matches matches(const std::string& name) const;
  Matches lookup(int looseness, const std::string& key) const;

  std::vector<std::filesystem::path> bases_;
  const std::vector<ImageFile>& images_;
  std::multimap<std::pair<int, std::string>, std::size_t> by_key_;
};

}  // namespace parsimony
