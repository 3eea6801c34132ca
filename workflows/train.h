// Trains a network into a run folder.
//
//   Settings settings = resolve_settings({.preset = "demo"}).settings;
//   settings.output = {.folder = "runs/first", .report = false};
//   settings.optimizer.steps = 150;
//   const TrainResult result = train({settings});
//   fmt::print("{:.1f}%\n", result.test.accuracy);
#pragma once

#include "workflows/settings/recipes.h"

namespace parsimony {

struct SettingsRequest {
  std::string model = "cifarnet";  // unless what follows names another
  std::string preset = {};         // one or several, with commas
  std::string config = {};         // a TOML file
  Assignments flags = {};
  bool resume = false;  // start from the settings of the run in `out`, if there is one
};
ResolvedSettings resolve_settings(const SettingsRequest& request);

struct Score {
  int count = 0;                               // 0 if there is no such split
  double accuracy = 0, balanced_accuracy = 0;  // of a classifier, in percent
  double error = 0;                            // of a reconstruction
};

struct TrainResult {
  Score train, validation, test;
  Json summary;  // what summary.json holds
};

struct TrainOptions {
  Settings settings;
  bool resume = false;  // continue the run in the folder, if there is one
  // Of several processes, only the first hears notes, writes files and gets the whole result.
  Communicator* world = &Communicator::solo();
  // Called once the result is safe on disk, since the report after it takes a while.
  std::function<void(const TrainResult&)> before_report = {};
};

// A run that is stopped is saved first.
TrainResult train(const TrainOptions& options, const Monitor& monitor = {});

struct DryRun {
  Settings settings;  // with whole paths, and the epochs counted in steps
  Network network;
  std::size_t memory_bytes;  // on the device
  std::string refusal = {};  // why the run would not fit in memory, or could not use its --init
};

// Reads the data and checks what train() would, but writes nothing.
DryRun dry_run(const TrainOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
