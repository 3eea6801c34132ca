// The images that a run's settings select.
#pragma once

#include <mutex>

#include "datasets/folder_layout.h"
#include "datasets/subsets.h"
#include "models/features/features.h"
#include "workflows/settings/flags.h"

namespace parsimony {

struct Data {
  std::string format;
  std::vector<std::string> classes;
  Images train, test, validation = {}, unlabeled = {};

  std::vector<std::string> notes = {};
  // Each split's count and checksum, and each class's size, before any selection.
  Json identity = {};
  bool has_splits = true;  // or else its test images were drawn

  Shape image() const { return {1, train.height, train.width, train.channels}; }
  bool is_of_folders() const { return format == "class folders" || format == "table of labels"; }
  // The format, or "MNIST" for those very labels, since many sets share its files' names.
  std::string name() const;
};

// Leaves room on the device, and on the host, for the model beside the images.
ReadOptions read_options(const Settings& settings, const Device& device);

// The whole data set, in its own order. By default its folders are read by find_layout.
using FindLayout = FolderLayout (*)(const std::filesystem::path&);
Data read_data(const Settings& settings, const Device& device, FindLayout layout = nullptr);

// The same for several runs, which then read each set only once. Threads may share it.
class DataCache {
 public:
  Data read(const Settings& settings, const Device& device, FindLayout layout);

 private:
  std::mutex mutex_;
  std::map<std::string, Dataset> sets_;
};

// Applies --seen-classes, --validation, --labeled, --unlabeled and --spread.
Data select_data(Data data, const Settings& settings, const Device& device);
// For select_data, when the images without labels are not wanted.
Settings only_labelled(Settings settings);

// Of the images that training draws from.
std::uint32_t selection_checksum(const Data& selected);
std::string fingerprint_of(const Data& selected);

}  // namespace parsimony
