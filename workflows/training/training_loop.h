// The steps of a run, with its log lines and checkpoints.
#pragma once

#include "engine/training/trainer.h"
#include "workflows/runs/run_folder.h"
#include "workflows/runs/run_record.h"

namespace parsimony {

struct Loop {
  const Settings& settings;
  const RunRecord& record;
  Index evaluate_every;
  const ImageSet* held_out;  // what is scored that often, if anything
  bool is_validation;        // only then is the best checkpoint kept
  bool has_guesses;          // agreement with which is no accuracy
};

// Of this process's steps. The median is NaN if there were none.
struct LoopTimes {
  double median_step_ms, seconds;
};

// Trains up to settings.optimizer.steps and leaves a checkpoint. A stop or an unreadable image
// leaves one too, and then throws.
LoopTimes run_steps(Trainer& trainer, const Loop& loop);

// "<split>_accuracy" and "<split>_balanced_accuracy", or "<split>_error" for a reconstruction.
Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Communicator& world, bool with_intervals = false);

}  // namespace parsimony
