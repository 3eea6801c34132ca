// A training run from its data to its summary.
#pragma once

#include "apps/common/init_file.h"
#include "apps/common/setup.h"
#include "apps/common/training_loop.h"

namespace parsimony {

struct RunRequest {
  bool resume = false, dry_run = false, json = false;
  DataCache* cache = nullptr;
  ProgressReport progress = {};
};

class TrainingRun {
 public:
  // Reads the data and refuses what cannot work, but touches no file.
  TrainingRun(Settings settings, RunRequest request, Communicator& world);

  const Device& device() const { return device_; }
  const MemoryNeed& memory() const { return memory_; }
  void introduce() const;
  void print_plan() const;
  // Returns the summary.
  Json train();
  // A failure is only a warning, since the results are safe by then.
  void report();

 private:
  Data checked_data();
  RunRecord new_record(std::optional<InitFile>& init) const;
  void resume(Trainer& trainer) const;
  void claim_folder(const Trainer& trainer);
  Json describe_run(const LoopTimes& times) const;

  RunRequest request_;
  Settings settings_;
  RunFolder folder_;
  Communicator& world_;
  std::optional<RunRecord> saved_;  // of the run being resumed
  Device device_;
  Data data_;
  Network network_;
  TrainingOptions options_;
  MemoryNeed memory_;
  std::optional<RunLock> lock_;
};

// All of that, with the results on stdout.
void run_training(const Settings& settings, const RunRequest& request, Communicator& world);

}  // namespace parsimony
