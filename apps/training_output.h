// The training binaries' results, on stdout.
#pragma once

#include "workflows/runs/run_folder.h"
#include "workflows/train.h"

namespace parsimony {

// "recipe: when adamw, lr 0.001".
std::string variations_in_words(const ResolvedSettings& resolved);

void print_dry_run(const DryRun& plan, const ResolvedSettings& resolved, bool json);
void print_summary(const Json& summary, bool json);
void print_location(const RunFolder& folder);

}  // namespace parsimony
