// A training run from its data to its summary.
#pragma once

#include "apps/common/run_folder.h"
#include "apps/common/settings.h"
#include "engine/team.h"

namespace parsimony {

struct RunRequest {
  bool resume = false, dry_run = false, json = false;
};

// Checks, trains, prints the results, and writes the report.
void run_training(const Settings& settings, const RunRequest& request, Team& team);

}  // namespace parsimony
