// Trains a network into a run folder.
//
//   const Assignments flags = {{"steps", "150"}, {"out", "runs/first"}};
//   Settings settings = resolve_settings({.preset = "demo", .flags = flags}).settings;
//   settings.output.report = false;
//   fmt::print("{:.1f}%\n", train({settings}).test.accuracy);
#pragma once

#include "workflows/settings/recipes.h"

namespace parsimony {

// The recipe goes by what is asked here. A field that is changed afterwards changes nothing else,
// so give `init`, `data`, `freeze`, `optimizer` and `steps` as flags.
struct SettingsRequest {
  std::string model = {};   // as --model
  std::string preset = {};  // one or several, with commas
  std::string config = {};  // a TOML file
  Assignments flags = {};
  bool resume = false;  // start from the settings of the run in `out`, if there is one
  std::string default_model = "cifarnet";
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
  Communicator* world = nullptr;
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

// Reads the data and checks the settings, but leaves the run's folder out of it.
DryRun dry_run(const TrainOptions& options, const Monitor& monitor = {});

}  // namespace parsimony
