// The images that a run's settings select.
#pragma once

#include <mutex>

#include "apps/settings/settings.h"
#include "datasets/subsets.h"
#include "engine/training/image_set.h"

namespace parsimony {

struct Data {
  std::string format;
  std::vector<std::string> classes;
  Images train, test, validation = {}, unlabeled = {};

  std::vector<std::string> notes = {};
  Json identity =
      {};  // each split's count and checksum, and each class's size, before any selection
  bool has_splits = true;  // or else its test images were drawn

  Shape image() const { return {1, train.height, train.width, train.channels}; }
  bool is_of_folders() const { return format == "class folders" || format == "table of labels"; }
  // The format, or "MNIST" for those very labels, since many sets share its files' names.
  std::string name() const;
};

// Leaves room on the device, and on the host, for the model beside the images.
ReadOptions read_options(const Settings& settings, const Device& device);

// The whole data set, in its own order. See Decoding for `revision`.
Data read_data(const Settings& settings, const Device& device, int revision, bool silent = false);

// The same for several runs, which then read each set only once. Threads may share it.
class DataCache {
 public:
  Data read(const Settings& settings, const Device& device, int revision);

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

// At most `count` images, drawn evenly at random, in their original order.
Images random_subset(const Images& images, Index count, std::uint64_t seed = 0);

ImageSet on_device(Device& device, const Images& images, const Preprocessing& preprocessing,
                   int threads = 0);

}  // namespace parsimony
