// Which images of an inspection set are good, and where their masks are. MVTec AD has train/good,
// test/good, a folder in test/ for each kind of defect, and the same folders in ground_truth/.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// Those of train/good, good/ or train/, if there is one, and otherwise all. Each file counts once.
// Whatever is left out gets a line in `notes`.
std::vector<ImageFile> good_images_in(const std::filesystem::path& folder,
                                      std::vector<std::string>& notes);

struct DefectTestSet {
  static constexpr int good = 0;

  std::vector<std::string> kinds = {"good"};  // by label
  std::vector<ImageFile> files = {};
  std::vector<std::filesystem::path> mask_folders = {};
  std::vector<std::string> notes = {};

  // Empty if it has none.
  std::filesystem::path mask_of(const ImageFile& file) const;
};

bool has_test_images(const std::filesystem::path& folder);
// Of test/, if there is one, and otherwise of the folder itself. Throws if it has no good/.
DefectTestSet test_images_in(const std::filesystem::path& folder);

}  // namespace parsimony
