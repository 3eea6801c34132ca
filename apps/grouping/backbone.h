// The network whose features are grouped: published weights, or a run's checkpoint.
#pragma once

#include "apps/data/frozen_features.h"

namespace parsimony {

// The settings of the run that --init is, or is a file of, or else those of --model; then `flags`.
Settings backbone_settings(const Assignments& flags);

class Backbone {
 public:
  Backbone(const Settings& settings, Device& device);

  // As the network takes them, and not yet decoded.
  Images listing(std::vector<ImageFile> files) const;
  FrozenFeatures features() const;

 private:
  Settings settings_;
  Preprocessing preprocessing_;
  std::optional<Model> model_;
};

}  // namespace parsimony
