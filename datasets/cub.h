// CUB-200-2011 (Wah et al. 2011) as distributed, and the class splits of zero-shot learning.
#pragma once

#include <string_view>

#include "datasets/image_files.h"

namespace parsimony {

struct CubIndex {
  std::vector<std::string> classes;
  std::vector<ImageFile> images;  // in the order of images.txt
  std::vector<bool> is_training;
};

struct ClassAttributes {
  int width = 0;
  std::vector<float> values = {};  // one row per class
};

// Labels count from 0 here, and from 1 in the file.
struct ClassSplit {
  std::vector<int> train, validation, test;
};

bool holds_cub(const std::filesystem::path& folder);
// `folder` may also be the one above CUB_200_2011.
CubIndex read_cub_index(const std::filesystem::path& folder, const std::string& encoding = {});
ClassAttributes read_cub_attributes(const std::filesystem::path& folder, int classes);
Dataset read_cub(const std::filesystem::path& folder, const ReadOptions& options);

// `text_of` gives the contents of a table by its file name.
CubIndex parse_cub_index(const std::filesystem::path& folder,
                         const std::function<std::string(const char*)>& text_of);
ClassAttributes parse_cub_attributes(std::string_view text, int classes);

// Three lines: "train", "val" and "test", each followed by class numbers.
ClassSplit parse_class_split(std::string_view text, int classes);
// The paper's 100 / 50 / 50 split if `file` is empty.
ClassSplit read_class_split(const std::filesystem::path& file, int classes);

}  // namespace parsimony
