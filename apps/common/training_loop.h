// The steps of a run, with its log lines and checkpoints.
#pragma once

#include "apps/common/run_record.h"
#include "engine/trainer.h"

namespace parsimony {

// Of this process's steps. The median is NaN if there were none.
struct LoopTimes {
  double median_step_ms, seconds;
};

// Trains up to settings.steps and leaves a checkpoint. SIGINT and SIGTERM leave one too, then
// throw. `held_out` is what --evaluate-every scores.
LoopTimes run_steps(Trainer& trainer, const Settings& settings, const RunRecord& record,
                    const std::string& held_out_name, const ImageSet& held_out);

// {"<split>_accuracy": percent}, or {"<split>_error": ...} for a reconstruction.
Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Team& team);

}  // namespace parsimony
