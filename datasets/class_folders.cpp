// A user's own images: one folder per class, directly or under train/ and test/.
#include <algorithm>

#include "datasets/formats.h"
#include "datasets/image_files.h"
#include "datasets/input.h"

namespace parsimony {
namespace fs = std::filesystem;
namespace {

constexpr double test_fraction = 0.2;

// The first of `names`, in any letter case, that is a folder of class folders.
std::optional<fs::path> split_folder(const fs::path& folder,
                                     std::initializer_list<const char*> names) {
  for (const char* name : names) {
    for (const fs::path& path : subfolders(folder)) {
      if (strcasecmp(path.filename().c_str(), name) == 0 && holds_class_folders(path)) return path;
    }
  }
  return std::nullopt;
}

// Labels are matched by name, and only the training set may bring new ones.
std::vector<ImageFile> list_split(const fs::path& folder, bool training,
                                  std::vector<std::string>& classes) {
  std::vector<ImageFile> files;
  for (const fs::path& class_folder : subfolders(folder)) {
    const std::string name = class_folder.filename().string();
    const auto label = std::ranges::find(classes, name) - classes.begin();
    const std::vector<ImageFile> members = find_images(class_folder, static_cast<int>(label));
    if (members.empty()) continue;
    if (label == std::ssize(classes)) {
      if (!training) fail("{}: this class has no training images", class_folder.string());
      if (label == max_classes)
        fail("{}: has more than the limit of {} classes", folder.string(), max_classes);
      classes.push_back(name);
    }
    files.insert(files.end(), members.begin(), members.end());
  }
  return files;
}

}  // namespace

bool holds_class_folders(const fs::path& folder) {
  return std::ranges::any_of(subfolders(folder),
                             [](const fs::path& path) { return !find_images(path).empty(); });
}

Dataset read_class_folders(const fs::path& folder, const ReadOptions& options) {
  Dataset data{"class folders", {}};
  const auto train_folder = split_folder(folder, {"train", "training"});
  std::vector<ImageFile> train = list_split(train_folder.value_or(folder), true, data.classes);
  if (data.classes.size() < 2)
    fail("{}: has images in one folder only, '{}'; give the folder that holds one folder per class",
         folder.string(), data.classes[0]);

  std::vector<ImageFile> test;
  const auto test_folder = split_folder(folder, {"test", "testing", "val", "valid", "validation"});
  if (train_folder && test_folder) {
    test = list_split(*test_folder, false, data.classes);
  } else {
    const std::vector<ImageFile> all = std::move(train);
    std::vector<int> labels(all.size());
    std::ranges::transform(all, labels.begin(), &ImageFile::label);
    const Partition split = stratified_split(labels, test_fraction, options.seed);
    train = {};
    for (const int i : split.kept) train.push_back(all[i]);
    for (const int i : split.held_out) test.push_back(all[i]);
  }
  decode_dataset(train, test, options, data);
  return data;
}

}  // namespace parsimony
