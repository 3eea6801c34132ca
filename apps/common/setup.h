// From settings to the engine's objects.
#pragma once

#include "apps/common/data.h"
#include "engine/safetensors.h"
#include "engine/trainer.h"

namespace parsimony {

// In a team, each process on a machine gets its own GPU and its share of the cores.
Device open_device(const Settings& settings, const Team& team = Team::solo());

// With the reason, if --device auto passed over a GPU.
void note_device(const Device& device, const Team& team = Team::solo());

// `mean` is the mean training image. It matters only to an autoencoder that is yet to be trained.
Network make_network(const Settings& settings, const Shape& image, int classes,
                     std::span<const float> mean);

// The model's own.
Preprocessing make_preprocessing(const Settings& settings, const Data& data);

ClusterMode cluster_mode(const std::string& name);
// The mode that --cluster gives a layer.
ClusterMode cluster_mode(const Settings& settings, int layer);
TrainingOptions training_options(const Settings& settings, const Network& network);

// In bytes, beyond the images that have been read.
struct MemoryNeed {
  std::size_t device;
  std::size_t host;  // for a checkpoint, and the CPU kernels' scratch space
};
MemoryNeed memory_needed(const Network& network, const TrainingOptions& options, const Data& data,
                         const Team& team, const Device& device);

}  // namespace parsimony
