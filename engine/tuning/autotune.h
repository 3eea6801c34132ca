// One operation's candidates, checked and timed on seeded arrays.
#pragma once

#include "engine/tuning/plan.h"

namespace parsimony {

// Leaves the choice to the device's rule afterwards.
PlannedKernel autotune(Device& device, const AnyOperation& operation);

// One run of the candidate that the device would choose now.
double seconds_of_one_run(Device& device, const AnyOperation& operation);

}  // namespace parsimony
