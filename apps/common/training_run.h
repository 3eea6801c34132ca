// A training run from start to finish: checks, data, steps, results and report.
#pragma once

#include "apps/common/run_folder.h"
#include "apps/common/settings.h"
#include "engine/team.h"

namespace parsimony {

struct RunRequest {
  bool resume = false, dry_run = false, json = false;
};

void run_training(const Settings& settings, const RunRequest& request, Team& team);

}  // namespace parsimony
