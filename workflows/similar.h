// Searches a folder for the images that are most like one image, or that best fit some words.
#pragma once

#include "workflows/grouping/backbone.h"

namespace parsimony {

struct SimilarOptions {
  std::string data;        // every image under this folder
  std::string image = {};  // the one or the other
  std::string words = {};
  int top = 10;
  BackboneOptions backbone = {};  // for an image
  std::string names_init = {};    // for words: SigLIP's folder; by default it is fetched
  DeviceSettings device = {};
};

struct Match {
  std::string image;
  float similarity;  // the cosine of the features
};

// The best first.
std::vector<Match> similar(const SimilarOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
