// The features that a pretrained network makes of image files.
#pragma once

#include "workflows/grouping/backbone.h"

namespace parsimony {

struct EmbedOptions {
  std::vector<std::string> paths;  // image files, and folders of them
  BackboneOptions backbone = {};
  DeviceSettings device = {};
};

struct Embedding {
  std::vector<std::string> paths;       // in the order given, and a folder's in sorted order
  Points features;                      // a row for each of those
  std::vector<std::string> unreadable;  // a line about each file that was left out
};

Embedding embed(const EmbedOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
