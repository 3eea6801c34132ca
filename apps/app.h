// A program of one's own with everything that the binaries have: flags, run folders, resuming,
// sweeps, the report and the pictures. Link to parsimony::app.
#pragma once

#include "models/registry.h"

namespace parsimony {

// Trains `model`, or with a first argument such as `report` or `clusters` is parsimony-inspect.
int run_app(int argc, char** argv, ModelSpec model);

}  // namespace parsimony
