// Zero-shot learning on CUB-200-2011: the paper's Table 5.
#pragma once

#include "models/fitted/zero_shot.h"
#include "workflows/settings/flags.h"

namespace parsimony {

// The clean one never sees an unseen class. The authors' is the paper's.
enum class Protocol { clean, authors };

struct ZeroShotOptions {
  std::string data, out;
  std::string run = {}, layer = {};  // the features are this run's,
  std::string features = {};         // or else this .npy file's
  std::string split = {};            // a file of classes; by default the paper's
  std::string encoding = {};
  Protocol protocol = Protocol::clean;
  bool shuffle_labels = false;  // a control
  std::uint64_t seed = 0;
  DeviceSettings device = {};
};

struct ZeroShotResult {
  ZeroShotRecipe recipe;
  ZeroShotScore test;
  int test_images, test_classes;
  Json summary;  // what summary.json holds
};

ZeroShotResult zero_shot(const ZeroShotOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
