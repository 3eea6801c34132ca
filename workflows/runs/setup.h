// From settings to the engine's objects.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/training/trainer.h"
#include "models/registry.h"
#include "workflows/data/data.h"
#include "workflows/settings/layer_settings.h"

namespace parsimony {

// Each process on a machine gets its own GPU and its share of the cores.
Device open_device(const DeviceSettings& settings,
                   const Communicator& world = Communicator::solo());

// With the reason, if --device auto passed over a GPU.
void note_device(const Device& device, const Communicator& world = Communicator::solo());

Network make_network(const Settings& settings, const Data& data);

// The model's own.
Preprocessing make_preprocessing(const Settings& settings, const Data& data);

// With --epochs as a number of steps.
Settings with_epochs_counted(Settings settings, const Data& data);
Index steps_per_epoch(const Settings& settings, const Data& data);
// Applies --freeze, and --precision to what that freezes.
void freeze(Model& model, const Settings& settings);
// The last frozen node that training can start from, or 0.
int node_to_keep(const Model& model, const Settings& settings);
TrainingOptions training_options(const Settings& settings, const Network& network);

// One process's training step on a device that computes nothing, and only counts.
struct DryRunStep {
  std::vector<AnyOperation> operations;
  Device counter;
  Model model;
  ImageSet one_image;
  Trainer trainer;

  DryRunStep(const Settings& settings, const Network& network, TrainingOptions options, int batch);
};

// In bytes, beyond the images that have been read.
struct MemoryNeed {
  std::size_t device;
  std::size_t host;  // for a checkpoint, and the CPU kernels' scratch space
};
MemoryNeed memory_needed(const Settings& settings, const Network& network,
                         const TrainingOptions& options, const Data& data,
                         const Communicator& world, const Device& device);

}  // namespace parsimony
