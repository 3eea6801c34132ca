// Gives a run that has none its class centres, so that it can say "none of these". Training does
// this by itself.
#pragma once

#include "workflows/inspect/open_run.h"

namespace parsimony {

struct CalibrateOptions {
  RunOptions run;
  SavedRun::Moved moved = {};
};

Calibration calibrate(const CalibrateOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
