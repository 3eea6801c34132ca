// The images that a run's settings select.
#pragma once

#include "apps/common/settings.h"
#include "datasets/dataset.h"
#include "engine/image_set.h"

namespace parsimony {

struct Data {
  std::string format;
  std::vector<std::string> classes;
  Images train, test, validation = {}, unlabeled = {};

  std::vector<std::string> notes = {};
  Json identity = {};  // of the set as it was read, before any selection

  Shape image() const { return {1, train.height, train.width, train.channels}; }
  // The format, or "MNIST" for those very labels, since many sets share its files' names.
  std::string name() const;
};

// Leaves room on the device, and on the host, for the model beside the images.
ReadOptions read_options(const Settings& settings, const Device& device);

// The whole data set, in its own order.
Data read_data(const Settings& settings, const Device& device, bool as_version_1,
               bool silent = false);

// Applies --seen-classes, --validation, --labeled and --unlabeled.
Data select_data(Data data, const Settings& settings, const Device& device);

inline ImageSet on_device(Device& device, const Images& images,
                          const Preprocessing& preprocessing) {
  return {device,
          {1, images.height, images.width, images.channels},
          images.pixels,
          images.labels,
          preprocessing};
}

}  // namespace parsimony
