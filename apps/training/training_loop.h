// The steps of a run, with its log lines and checkpoints.
#pragma once

#include "apps/runs/run_folder.h"
#include "apps/runs/run_record.h"
#include "engine/training/trainer.h"

namespace parsimony {

// While one of these lives, SIGINT and SIGTERM only ask the loops to stop.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool requested();
};

using ProgressReport = std::function<void(Index done, Index total)>;

struct Loop {
  const Settings& settings;
  const RunRecord& record;
  Index evaluate_every;
  const ImageSet* held_out;  // what is scored that often, if anything
  bool is_validation;        // only then is the best checkpoint kept
  ProgressReport progress;   // if set, in place of the lines and the bar
};

// Of this process's steps. The median is NaN if there were none.
struct LoopTimes {
  double median_step_ms, seconds;
};

// Trains up to settings.steps and leaves a checkpoint. A signal or an unreadable image leaves one
// too, and then throws.
LoopTimes run_steps(Trainer& trainer, const Loop& loop);

// "<split>_accuracy" and "<split>_balanced_accuracy", or "<split>_error" for a reconstruction.
Json score_of(const std::string& split, const Model& model, const ImageSet& images, int batch,
              Communicator& world, bool with_intervals = false);

}  // namespace parsimony
