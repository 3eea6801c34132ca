// What is refused before a run touches its folder.
#pragma once

#include "workflows/runs/run_folder.h"
#include "workflows/runs/setup.h"

namespace parsimony {

// With whole paths, and without what no run can start from.
Settings checked(Settings settings, bool is_dry_run, int processes);

// The folder must be free, or with `resume` hold this same experiment.
void check_folder(const RunFolder& folder, const Settings& settings, bool resume);

// For a run that has a checkpoint: going on must give what these settings give from the start.
void check_same_bits(const RunFolder& folder, const Settings& settings);

// The weights at `init`, if they are there, must be those that the run began from.
void check_same_init(const RunFolder& folder, const std::string& init);

void check_batch_norm(const Network& network, const Settings& settings);

// Every process has a GPU of its own, or none has any.
void check_devices(const Device& device, Communicator& world);

void check_memory(const MemoryNeed& need, const Device& device);

}  // namespace parsimony
