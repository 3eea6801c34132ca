// The network whose features are grouped: published weights, or a run's checkpoint.
#pragma once

#include "models/features/trained_model.h"
#include "workflows/settings/settings.h"

namespace parsimony {

// What is left out is as the run had it, or else as the model's recipe does.
struct BackboneOptions {
  std::string init = {};   // weights, a hub name, or a run; by default the model's published ones
  std::string model = {};  // by default what the weights are of, or else dinov2-small
  std::optional<int> image_size = std::nullopt, bit_depth = std::nullopt;
  std::optional<Framing> framing = std::nullopt;
  std::optional<bool> scaled_decoding = std::nullopt;
};

Settings backbone_settings(const BackboneOptions& options);
TrainedModel load_backbone(const Settings& settings, Device& device);

}  // namespace parsimony
