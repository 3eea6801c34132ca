// --sort-into: copies of images, in a folder for each class. It only ever adds whole files.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct Sorting {
  std::filesystem::path target;
  std::vector<std::string> sources;  // the folders and files that the images were found in

  // Throws if the target cannot be written, or if copies in it would be taken for new images.
  void check() const;
  // Each file has its hash. Its label is one of `classes`, or -1 for unknown/. An image that has
  // its copy already is passed over, so the same call goes on after a failure.
  void copy(std::vector<ImageFile> files, const std::vector<std::string>& classes) const;
};

// One plain name for each class, which differs from the others and from "unknown" on any disk.
std::vector<std::string> folder_names(const std::vector<std::string>& classes);

}  // namespace parsimony
