// --tune: the plan that a run keeps in its folder, and shares with its other processes.
#pragma once

#include "apps/runs/run_folder.h"
#include "apps/runs/setup.h"
#include "engine/tuning/tuner.h"

namespace parsimony {

bool tunes(const Settings& settings, const Device& device);

// Empty if the folder has none, or a damaged one. Throws for a file of that name that is the
// user's.
KernelPlan stored_plan(const RunFolder& folder);

// `tune`, with a progress bar. A signal stops it between two operations, and so blames no kernel.
KernelPlan tune_aloud(Device& device, const Settings& settings,
                      std::span<const AnyOperation> operations, KernelPlan known,
                      const Communicator& world = Communicator::solo());

// Makes every process's device follow one plan: the folder's, then `shared`, then the cache's, and
// what the leader measures. The folder is only read.
KernelPlan plan_run(Device& device, const Settings& settings, const Network& network,
                    const TrainingOptions& options, const KernelPlan& shared, Communicator& world);

}  // namespace parsimony
