// Groups a folder of images that have no labels, and chooses a few of them to label.
#pragma once

#include "workflows/grouping/backbone.h"
#include "workflows/grouping/grouping.h"

namespace parsimony {

struct GroupOptions {
  std::string data;  // every image under this folder
  BackboneOptions backbone = {};
  std::string out = {};  // a folder for index.html and the tables; without one, nothing is written
  Tables labels = {};    // of the labels so far
  std::string encoding = {};
  Grouping::Request request = {};
  DeviceSettings device = {};
  std::string sort_into = {};           // a folder for copies of the images, by class or group
  std::vector<std::string> names = {};  // each a class's name, or "label=words for it"
  std::string names_init = {};          // SigLIP's folder; by default it is fetched
};

Grouping group(const GroupOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
