// --sweep: one ordinary run for each combination of some settings' values.
#pragma once

#include "apps/training/training_run.h"

namespace parsimony {

// Each sweep is a name and its values. The last varies fastest.
std::vector<Assignments> sweep_combinations(const std::vector<std::vector<std::string>>& sweeps);
// "lambda=0.1_seed=2". A preset and its seed are "cifar10-sample-2".
std::string sweep_folder_name(const Assignments& combination);

// Checks them all, trains what is unfinished, several at a time, and prints the table.
void run_sweep(std::vector<Settings> runs, RunRequest request);

}  // namespace parsimony
