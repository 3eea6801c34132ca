// From a folder's files to a row of features for each, by way of the cache.
#pragma once

#include "workflows/grouping/backbone.h"

namespace parsimony {

// Every image under a folder, with a link and its file as one.
std::vector<ImageFile> list_images(const std::filesystem::path& folder);
// Those that cannot be read are taken out, and a line about each is returned.
std::vector<std::string> give_hashes(std::vector<ImageFile>& files, int threads);

struct FileFeatures {
  Images images;  // the files that could be read, with their hashes and sketches, and no pixels
  Points rows{1};
  std::vector<std::string> unreadable = {};
};

class FeatureReader {
 public:
  FeatureReader(TrainedModel model, int threads);
  // `files` get their hashes.
  FileFeatures of(std::vector<ImageFile>& files, Decoding decoding) const;

 private:
  TrainedModel model_;
  FrozenFeatures frozen_;
  int threads_;
};

// The same by a network that is gone again when this returns.
FileFeatures features_of_files(const Settings& settings, Device& device,
                               std::vector<ImageFile>& files);

}  // namespace parsimony
