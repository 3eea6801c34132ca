// What a folder holds, read once: its images, and whatever might be mistaken for them.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct FolderTree {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};  // directly in it
  std::vector<FolderTree> folders = {};            // those with an image somewhere in them, sorted
  // These three are gathered at the root, from every depth.
  std::vector<std::filesystem::path> misnamed = {};   // images by their bytes alone
  std::vector<std::filesystem::path> bad_links = {};  // to nowhere, or in a circle
  std::vector<std::filesystem::path> empty_folders = {};

  // Follows links, and passes over clutter.
  static FolderTree scan(const std::filesystem::path& folder);

  std::string name() const;
  // At any depth, sorted.
  std::vector<ImageFile> all_images(int label = -1) const;
  // A line for each of those three lists that is not empty.
  std::vector<std::string> notes() const;
};

}  // namespace parsimony
