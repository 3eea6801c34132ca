#include "workflows/train.h"

#include "workflows/runs/weights_file.h"
#include "workflows/training/choose_recipe.h"
#include "workflows/training/run_checks.h"
#include "workflows/training/training_run.h"

namespace parsimony {
namespace {

// The other processes can still be stopped, and their devices still name a kernel that is wrong.
Monitor for_process(const Monitor& monitor, const Communicator& world) {
  if (world.leads()) return monitor;
  return {.progress = [&](const Progress& all) {
    return !monitor.progress ||
           monitor.progress({.stage = all.stage, .resumable = all.resumable, .ended = all.ended});
  }};
}

// A new run sees images as the run that it starts from did, unless the user says otherwise.
Assignments with_inherited(Assignments given) {
  for (const Assignment& one : reading_of(with_assignments({}, given).model.init)) {
    if (std::ranges::none_of(given, [&](const Assignment& other) {
          return other.is_users && other.name == one.name;
        }))
      given.push_back(one);
  }
  return given;
}

TrainResult result_of(Json summary) {
  if (summary.is_null()) summary = Json::object();
  const auto score = [&](const std::string& split) {
    return Score{summary.value(split + "_count", 0), summary.value(split + "_accuracy", 0.0),
                 summary.value(split + "_balanced_accuracy", 0.0),
                 summary.value(split + "_error", 0.0)};
  };
  return {score("train"), score("validation"), score("test"), summary};
}

}  // namespace

ResolvedSettings resolve_settings(const SettingsRequest& request) {
  Assignments given = preset(request.preset);
  if (!request.config.empty())
    std::ranges::copy(read_config(request.config), std::back_inserter(given));
  if (!request.model.empty()) given.push_back({"model", request.model});
  std::ranges::copy(request.flags, std::back_inserter(given));
  const RunFolder folder{with_assignments({}, given).output.folder};
  if (!request.resume || folder.path.empty() ||
      !(exists(folder.config()) || exists(folder.checkpoint())))
    return apply_recipe(request.default_model,
                        with_inherited(with_recipe_chosen(given, request.default_model)));
  folder.refuse_foreign_files();
  const Assignments saved = folder.read_config();
  // Until its first checkpoint a run may become another model's, with that model's recipe.
  const Settings before = with_assignments({}, saved);
  if (!with_assignments({}, given).model.init.empty()) {
    const MonitorScope silence({});
    given = with_recipe_chosen(given, request.default_model);
  }
  const bool continues = exists(folder.checkpoint()) ||
                         with_assignments(before, given).model.name == before.model.name;
  check_same_init(folder, with_assignments({}, given).model.init);
  return continues ? apply_recipe(request.default_model, given, saved)
                   : apply_recipe(request.default_model, with_inherited(given));
}

TrainResult train(const TrainOptions& options, const Monitor& monitor) {
  Communicator& world = options.world ? *options.world : Communicator::solo();
  const MonitorScope for_device(monitor);
  Device device = open_device(options.settings.device, world);
  const MonitorScope scope(for_process(monitor, world));
  TrainingRun run(options.settings, {.resume = options.resume}, device, world);
  run.introduce();
  check_memory(run.memory(), device);
  TrainResult result = result_of(run.train());
  if (!world.leads()) return result;
  if (options.before_report) options.before_report(result);
  run.calibrate();
  run.report();
  return result;
}

DryRun dry_run(const TrainOptions& options, const Monitor& monitor) {
  Communicator& world = options.world ? *options.world : Communicator::solo();
  const MonitorScope scope(for_process(monitor, world));
  Device device = open_device(options.settings.device, world);
  const TrainingRun run(options.settings, {.resume = options.resume, .dry_run = true}, device,
                        world);
  run.introduce();
  DryRun result{run.settings(), run.network(), run.memory().device};
  try {
    check_memory(run.memory(), device);
    run.check_init();
  } catch (const Error& error) {
    result.refusal = error.what();
  }
  return result;
}

}  // namespace parsimony
