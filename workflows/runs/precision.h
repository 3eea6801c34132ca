// Which runs compute their frozen features in bytes. docs/features.md has the reasons.
#pragma once

#include "workflows/settings/settings.h"

namespace parsimony {

// What --precision auto stands for on this device, for a network whose features are all frozen.
PrecisionChoice precision_of_features(const Settings& settings, const Device& device);
// With --precision auto replaced by what it stands for in this run.
Settings with_precision_chosen(Settings settings, const Device& device);

// How a back end computes all that is not in bytes.
Precision backend_precision(PrecisionChoice choice);

// Has the model's frozen blocks follow --precision. Throws if int8 would find none.
void apply_precision(Model& model, PrecisionChoice choice);

}  // namespace parsimony
