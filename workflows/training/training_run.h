// A training run from its data to its summary.
#pragma once

#include "workflows/training/init_file.h"

#include "workflows/training/run_plan.h"
#include "workflows/training/training_loop.h"

namespace parsimony {

struct RunRequest {
  bool resume = false, dry_run = false;
  DataCache* cache = nullptr;

  const KernelPlan* plan = nullptr;  // of a sweep's other runs
  bool in_sweep = false;  // it resumes only to the bits that it would have if it started now
};

class TrainingRun {
 public:
  // Reads the data and refuses what cannot work, but touches no file.
  TrainingRun(const Settings& settings, RunRequest request, Device& device,
              Communicator& world = Communicator::solo());

  const Settings& settings() const { return settings_; }
  const Network& network() const { return network_; }
  const MemoryNeed& memory() const { return memory_; }
  void introduce() const;

  // Throws what train() would about --init.
  void check_init() const;
  // Empty unless the run is tuned and has steps left.
  KernelPlan choose_kernels();
  // Returns the summary.
  Json train();
  // Writes a classifier's class centres, and the predictions of --spread, unless they are there.
  void calibrate();
  // A failure is only a warning, since the results are safe by then.
  void report();

 private:
  using Split = std::pair<std::string, const std::optional<ImageSet>*>;

  Data checked_data();
  RunRecord new_record(std::optional<InitFile>& init) const;
  bool starts_at_centers(const Trainer& trainer, const InitReport& init) const;
  void resume(Trainer& trainer) const;
  void claim_folder(const Trainer& trainer, const RunRecord& record);
  Json scores(const Model& model, std::initializer_list<Split> splits) const;
  Json scores_without_copies(const Json& scores, const Model& model,
                             const std::optional<ImageSet>& copies) const;
  Json describe_run(const LoopTimes& times, double library_seconds) const;

  RunRequest request_;
  Settings settings_;
  RunFolder folder_;
  Communicator& world_;
  std::optional<RunRecord> saved_;  // of the run being resumed
  Device& device_;
  Learning inherited_;
  Data data_;
  Network network_;
  TrainingOptions options_;
  MemoryNeed memory_;
  std::optional<KernelPlan> plan_;
  std::optional<RunLock> lock_;
};

}  // namespace parsimony
