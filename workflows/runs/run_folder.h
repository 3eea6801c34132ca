// The files of a run, and the one process that may write them. docs/runs.md describes them.
#pragma once

#include <optional>

#include "workflows/settings/flags.h"

namespace parsimony {

struct RunFolder {
  std::filesystem::path path;

  std::string name() const { return weakly_canonical(path / "x").parent_path().filename(); }
  std::filesystem::path config() const { return path / "config.toml"; }
  std::filesystem::path metrics() const { return path / "metrics.jsonl"; }
  std::filesystem::path summary() const { return path / "summary.json"; }
  std::filesystem::path checkpoint() const { return path / "checkpoint.safetensors"; }
  std::filesystem::path best() const { return path / "best.safetensors"; }
  // The best one up to the last checkpoint, while best() is later than that.
  std::filesystem::path earlier_best() const { return path / ".earlier-best.safetensors"; }
  std::filesystem::path events() const { return path / "events.out.tfevents.parsimony"; }
  std::filesystem::path report() const { return path / "report.html"; }
  std::filesystem::path plan() const { return path / "plan.json"; }
  std::filesystem::path nmi() const { return path / "nmi.json"; }
  std::filesystem::path concepts(bool of_best) const {
    return path / (of_best ? "best-concepts.safetensors" : "concepts.safetensors");
  }
  std::filesystem::path class_centers(bool of_best) const {
    return path / (of_best ? "best-class-centers.safetensors" : "class-centers.safetensors");
  }
  std::filesystem::path learnt() const { return path / "learnt.safetensors"; }
  std::filesystem::path predictions() const { return path / "predictions.csv"; }  // of --spread
  // These three are parsimony-defects'.
  std::filesystem::path defects() const { return path / "defects.safetensors"; }
  std::filesystem::path backbone() const { return path / "backbone.safetensors"; }
  std::filesystem::path good_scores() const { return path / "good-scores.csv"; }

  std::vector<std::filesystem::path> own_files() const;

  bool holds_run() const;
  Assignments read_config() const;
  Settings settings() const;
  // Throws if a file has the name of one of a run's, and is not a run's.
  void refuse_foreign_files() const;
  // Throws unless the folder can be made or written. Changes nothing.
  void check_writable() const;
  // The whole lines of metrics, in order.
  std::vector<Json> read_metrics() const;
  // Absent unless the run has finished these steps.
  std::optional<Json> summary_after(std::int64_t steps) const;
};

// A descriptor that appends.
int open_for_writing(const std::filesystem::path& path);

// Makes the folder and locks it. The system drops the lock however the process ends.
class RunLock {
 public:
  explicit RunLock(const RunFolder& folder);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

 private:
  int descriptor_;
};

}  // namespace parsimony
