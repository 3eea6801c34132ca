// What a folder holds, read once: its images, and whatever might be mistaken for them.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct FolderTree {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};  // directly in it
  std::vector<FolderTree> folders = {};            // those with an image somewhere in them, sorted
  // These four are gathered at the root, from every depth.
  std::vector<std::filesystem::path> misnamed = {};   // images by their bytes alone
  std::vector<std::filesystem::path> bad_links = {};  // to nowhere, or in a circle
  std::vector<std::filesystem::path> empty_folders = {}, unreadable = {};

  // Follows links, and passes over clutter and system folders.
  static FolderTree scan(const std::filesystem::path& folder, const Listing& listing = {});

  std::string name() const;
  // At any depth, sorted.
  std::vector<ImageFile> all_images(int label = -1) const;
  // A line for each of those four lists that is not empty.
  std::vector<std::string> notes() const;
};

// Each file once, however many links lead to it, and by its own path if that is among them.
std::vector<ImageFile> without_links(std::vector<ImageFile> files);

}  // namespace parsimony
