// A training run from its data to its summary.
#pragma once

#include "apps/training/init_file.h"
#include "apps/training/printing.h"
#include "apps/training/run_plan.h"
#include "apps/training/training_loop.h"

namespace parsimony {

struct RunRequest {
  bool resume = false, dry_run = false, json = false;
  DataCache* cache = nullptr;
  ProgressReport progress = {};
  const KernelPlan* plan = nullptr;  // of a sweep's other runs
  bool exact = false;  // resume only to the bits that the run would have if it started now
};

class TrainingRun {
 public:
  // Reads the data and refuses what cannot work, but touches no file.
  TrainingRun(Settings settings, RunRequest request, Communicator& world);

  const Device& device() const { return device_; }
  const MemoryNeed& memory() const { return memory_; }
  void introduce() const;
  void print_plan() const { print_dry_run(network_, options_, memory_.device, request_.json); }
  // Throws what train() would about --init.
  void check_init() const;
  // Empty unless the run is tuned and has steps left.
  KernelPlan choose_kernels();
  // Returns the summary.
  Json train();
  // A failure is only a warning, since the results are safe by then.
  void report();

 private:
  using Split = std::pair<std::string, const std::optional<ImageSet>*>;

  Data checked_data();
  RunRecord new_record(std::optional<InitFile>& init) const;
  void resume(Trainer& trainer) const;
  void claim_folder(const Trainer& trainer);
  Json scores(const Model& model, std::initializer_list<Split> splits) const;
  Json describe_run(const LoopTimes& times, double library_seconds) const;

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
  std::optional<KernelPlan> plan_;
  std::optional<RunLock> lock_;
};

// All of that, with the results on stdout.
void run_training(const Settings& settings, const RunRequest& request, Communicator& world);

}  // namespace parsimony
