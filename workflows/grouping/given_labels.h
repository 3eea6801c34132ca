// What the tables of --labels, and ask.csv, say about a folder's images.
#pragma once

#include "workflows/grouping/answers.h"
#include "workflows/grouping/grouping.h"
#include "workflows/settings/settings.h"

namespace parsimony {

class GivenLabels {
 public:
  GivenLabels(const Tables& tables, const std::filesystem::path& folder,
              const std::string& encoding);

  bool has_guesses() const { return !guesses_.empty(); }
  bool has_labels() const { return !labels_.empty(); }
  // Sets the classes and the images' labels. What was typed into ask.csv comes first, and of two
  // labels for one image the first is used.
  void apply(const Answers& typed, Grouping& found) const;
  // The images that a person passed over, or marked as junk, and that have no label since.
  std::vector<int> skipped_in(const Grouping& found) const;
  // What a named.csv, which someone may have corrected, says of the images that have no label: a
  // class, which is added if it is new, or -1 for unknown.
  std::map<int, int> guesses_in(Grouping& found) const;

 private:
  struct Given {
    ContentHash image;
    std::string label, source;
  };
  std::vector<Given> labels_;
  std::map<ContentHash, std::string> guesses_;  // an empty one is unknown
  std::set<ContentHash> skipped_;
};

// Its place among the classes, whatever its case and spaces. A new one is added.
int class_called(const std::string& name, std::vector<std::string>& classes);

}  // namespace parsimony
