// Finds the images that the rows of a table mean.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <vector>

namespace parsimony {

class ImageIndex {
 public:
  // `images` are absolute, and under `folder`.
  ImageIndex(std::vector<std::filesystem::path> images, std::filesystem::path folder);

  struct Found {
    std::filesystem::path path = {};  // empty if no image fits, or several do
    std::string problem = {};
  };
  // A name is relative to the first of `bases` under which it is found. It may have backslashes,
  // other case or no suffix. One from another machine, or a file's name alone, goes by its longest
  // tail that fits. They are found together, because the rows that fit show where the others must
  // be, and a file that is gone must not pass its label to a namesake.
  std::vector<Found> find(const std::vector<std::string>& names,
                          const std::vector<std::filesystem::path>& bases) const;

  // Whether any image could be meant.
  bool fits(const std::string& name, const std::vector<std::filesystem::path>& bases) const;

 private:
  using Matches = std::set<std::filesystem::path>;
  struct Match;

  Matches lookup(const std::string& tail) const;
  Matches under_bases(const std::string& name,
                      const std::vector<std::filesystem::path>& bases) const;
  Match by_tail(const std::string& name) const;
  Match match(const std::string& name, const std::vector<std::filesystem::path>& bases) const;

  std::vector<std::filesystem::path> images_;
  std::filesystem::path folder_;
  std::set<std::string> folder_names_;
  // By each tail of its path below the folder, and by the whole path, at each looseness.
  std::multimap<std::pair<int, std::string>, std::size_t> by_key_;
};

}  // namespace parsimony
