// The checkpoint that did best on validation images, among the steps that led to the run's last
// one.
#pragma once

#include "workflows/runs/run_folder.h"

namespace parsimony {

// {"step", "validation_..."}; null if the run has none.
Json best_score(const RunFolder& folder);

class BestCheckpoint {
 public:
  // A run that goes on from `step` has abandoned any later best.
  BestCheckpoint(RunFolder folder, std::int64_t step, bool by_balanced_accuracy);

  // If the score is no worse than the best, save(path) is called to replace that.
  void consider(const Json& score, const std::function<void(const std::filesystem::path&)>& save);
  void note_checkpoint(std::int64_t step);

 private:
  bool is_no_worse(const Json& score) const;

  RunFolder folder_;
  std::int64_t checkpoint_step_;
  bool by_balanced_accuracy_;
  Json best_;
};

}  // namespace parsimony
