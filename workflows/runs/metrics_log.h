// A run's metrics, as lines of JSON and for TensorBoard. Both files only grow or are cut in place,
// so that a program that has one open goes on seeing it.
#pragma once

#include "workflows/runs/run_folder.h"

namespace parsimony {

class MetricsLog {
 public:
  // Drops the lines after `step`, which a resumed run is about to write again.
  MetricsLog(const RunFolder& folder, std::int64_t step);
  MetricsLog(const MetricsLog&) = delete;
  MetricsLog& operator=(const MetricsLog&) = delete;
  ~MetricsLog();

  void append(const Json& line);
  // Before a checkpoint, so that a power cut cannot leave the checkpoint ahead of the log.
  void sync() const;

 private:
  std::filesystem::path path_, events_path_;
  int descriptor_, events_descriptor_;
};

}  // namespace parsimony
