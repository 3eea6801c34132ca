// The training binaries' results, on stdout.
#pragma once

#include "apps/data/data.h"
#include "apps/runs/run_folder.h"
#include "engine/training/trainer.h"

namespace parsimony {

// On stderr.
void note_data(const Data& data);

void print_dry_run(const Network& network, const TrainingOptions& options, std::size_t memory,
                   bool json);
void print_summary(const Json& summary, bool json);
void print_location(const RunFolder& folder);

}  // namespace parsimony
