// One ordinary run for each combination of some settings' values.
#pragma once

#include "workflows/reports/table.h"
#include "workflows/train.h"

namespace parsimony {

// Each sweep is a setting's name, or "preset", and then its values. The last varies fastest. Each
// run gets a folder under the request's `out`.
std::vector<ResolvedSettings> sweep_settings(const SettingsRequest& request,
                                             const std::vector<std::vector<std::string>>& sweeps);

struct SweepOptions {
  std::vector<Settings> runs;
  bool dry_run = false;  // only check them
};

struct SweepResult {
  Comparison comparison = {};
  std::size_t failed = 0, diverged = 0;
};

// Checks all the runs, and trains the unfinished ones, several at a time. The monitor is called
// from several threads, but never from two at once.
SweepResult sweep(const SweepOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
