// The images that a command is given, which the run need never have seen.
#pragma once

#include "workflows/inspect/open_run.h"

namespace parsimony {

struct Labelled {
  Images images;
  std::vector<std::string> classes;
  bool is_split = true;       // or else all of a folder
  bool is_published = false;  // in the format of IDX, CIFAR or CUB
  std::set<std::filesystem::path> guessed = {};

  // Empty for an image without one, and for a guess, which would be read back as true.
  std::string class_of(int image) const {
    const bool is_guess = !guessed.empty() && guessed.contains(images.files[image].path);
    return images.labels[image] < 0 || is_guess ? "" : classes[images.labels[image]];
  }
};

// The files, and the images under the folders.
std::vector<ImageFile> files_to_predict(const std::vector<std::string>& paths);
struct Turns {
  const Images& like;
  ReadOptions options;
  std::size_t at_once;
  const char* stage = "predicting";
};
// Calls take(some of them, decoded) in order, while the next are being read. Returns a line about
// each file that cannot be.
std::vector<std::string> decode_in_turn(const Turns& turns, std::span<const ImageFile> files,
                                        const std::function<void(const Images&)>& take);

// Whether --data and --labels are absent, or are the run's own.
bool is_own_data(const SavedRun& run, const ImageSource& source);

// A split of a set that has splits, and all of a folder that has none.
Labelled read_any_images(const OpenRun& open, const ImageSource& source, Split usual_split,
                         bool needs_labels);

}  // namespace parsimony
