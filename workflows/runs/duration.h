// About how long a job on photographs will take, from a few milliseconds of the same work.
#pragma once

#include "datasets/dataset.h"
#include "workflows/settings/settings.h"

namespace parsimony {

// Says it, on a CPU, unless it is only a moment. `passes` is how often each file goes through the
// network, with a step of training counted as three.
void note_duration(const Settings& settings, Device& device, const std::vector<ImageFile>& files,
                   double passes, double flops_for_names = 0);

}  // namespace parsimony
