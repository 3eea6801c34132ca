// One operation's candidates, checked and timed on seeded arrays.
#pragma once

#include "engine/tuning/plan_cache.h"

namespace parsimony {

// Leaves the choice to the device's rule afterwards. It throws only if the general kernel fails,
// or a candidate leaves the device unusable; the cache then has a note of that candidate.
PlannedKernel hold_contest(Device& device, const AnyOperation& operation, const PlanCache& cache);

// One run of the candidate that the device would choose now.
double seconds_of_one_run(Device& device, const AnyOperation& operation);

}  // namespace parsimony
