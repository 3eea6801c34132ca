// --tune: the plan that a run keeps in its folder, and shares with its other processes.
#pragma once

#include "engine/tuning/tuner.h"
#include "workflows/runs/run_folder.h"
#include "workflows/runs/setup.h"

namespace parsimony {

bool tunes(const DeviceSettings& settings, const Device& device);

// Empty if the folder has none, or a damaged one. Throws for a file of that name that is the
// user's.
KernelPlan stored_plan(const RunFolder& folder);

// `tune`, as a stage of a job. It is stopped between two operations, which blames no kernel.
KernelPlan tune_as_stage(Device& device, const DeviceSettings& settings,
                         std::span<const AnyOperation> operations, KernelPlan known,
                         const Communicator& world = Communicator::solo());

// Makes every process's device follow one plan: the folder's, then `shared`, then the cache's, and
// what the leader measures. The folder is only read.
KernelPlan plan_run(Device& device, const Settings& settings, const Network& network,
                    const TrainingOptions& options, const KernelPlan& shared, Communicator& world);

}  // namespace parsimony
