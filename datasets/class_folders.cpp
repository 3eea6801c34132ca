// A user's own images: one folder per class, directly or under folders for the splits.
#include <algorithm>

#include "datasets/folder_layout.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/input.h"

namespace parsimony {
namespace fs = std::filesystem;

bool holds_class_folders(const fs::path& folder) {
  return std::ranges::any_of(subfolders(folder),
                             [](const fs::path& path) { return !find_images(path).empty(); });
}

Dataset read_class_folders(const fs::path& folder, const ReadOptions& options) {
  FolderLayout layout = (options.decoding.as_version_1 ? version_1_layout : find_layout)(folder);
  Dataset data{.format = "class folders",
               .classes = std::move(layout.classes),
               .notes = std::move(layout.notes)};
  decode_dataset(layout.train, layout.test, options, data, layout.validation);
  if (layout.test.empty()) {
    constexpr double test_fraction = 0.2;
    const Partition split = stratified_split(data.train.labels, test_fraction, options.seed);
    data.test = data.train.select(split.held_out);
    data.train = data.train.select(split.kept);
    data.notes.push_back(
        fmt::format("test images: a fifth of each class, drawn from seed {}", options.seed));
  }
  return data;
}

}  // namespace parsimony
