// The images that a command is given, which the run need never have seen.
#pragma once

#include "apps/inspect/open_run.h"

namespace parsimony {

struct Labelled {
  Images images;
  std::vector<std::string> classes;

  // Empty for an image without one.
  std::string class_of(int image) const {
    return images.labels[image] < 0 ? "" : classes[images.labels[image]];
  }
};

Images like_input(const SavedRun& run);

// The files, and the images under the folders.
std::vector<ImageFile> files_to_predict(const std::vector<std::string>& paths);
// Throws if there are problems with some of those: for after the others' results are out.
void refuse_unread(const std::vector<std::string>& problems, std::size_t files);

// Whether --data and --labels are absent, or are the run's own.
bool is_own_data(const SavedRun& run, const InspectArguments& arguments);

// A split of a set that has splits, and all of a folder that has none.
Labelled read_any_images(const OpenRun& open, const InspectArguments& arguments,
                         const char* usual_split, bool needs_labels);

}  // namespace parsimony
