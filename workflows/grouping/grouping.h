// All that parsimony-group finds out about a folder. An image is its number in `images`.
#pragma once

#include <map>

#include "datasets/dataset.h"
#include "models/fitted/few_labels.h"
#include "models/fitted/group_map.h"
#include "models/fitted/groups.h"

namespace parsimony {

struct Grouping {
  struct Group {
    std::vector<int> typical, borderline;  // all its members, in two orders
  };
  struct Copy {
    int image;
    float distance;  // from the first of its set
  };
  struct Guess {
    int label = -1;  // in `classes`; -1 is unknown
    float confidence = 0;
  };
  struct Request {
    int groups = 0, questions = -1;  // by default both are chosen
    std::uint64_t seed = 0;
  };

  std::filesystem::path folder;
  Images images;  // with the labels so far
  std::vector<std::string> classes = {};
  std::map<int, std::string> rival_labels =
      {};                         // where two tables disagree, the label that is not used
  std::vector<int> skipped = {};  // the images that a table marks as junk

  Points features{1};  // as the network gives them
  // Once there are labels or names, each image's class. A labelled image has its own.
  std::vector<Guess> guesses = {};

  std::optional<GroupCount> chosen_count = std::nullopt;
  Labels group_of = {};
  std::vector<float> distances = {};  // from the mean of the group
  std::vector<Group> groups = {};
  std::vector<int> questions = {}, outliers = {};
  std::vector<int> drawn_at_random = {};  // the last of the questions
  std::vector<std::vector<Copy>> duplicates = {};
  std::vector<Contradiction> contradictions = {};
  std::vector<MapCell> map = {};
  Points short_features{1};  // enough for the page to split a group by

  // Fills in the rest from the first three. The images are files with their sketches.
  void analyze(Device& device, const Points& points, const Request& request);
  // Relative to the folder.
  std::string path_of(int image) const;
  std::string label_of(int image) const;
  // How many groups there are, and why.
  std::string about_groups() const;

 private:
  void choose(Device& device, const Points& points, const Neighbours& neighbours, int count,
              std::uint64_t seed);
  void order_members(Device& device, const Points& points);
};

}  // namespace parsimony
