#include "apps/training/train.h"

#include <fmt/ranges.h>

#include "apps/inspect/commands.h"
#include "apps/settings/command_line.h"
#include "apps/settings/config.h"
#include "apps/training/scarce_classes.h"
#include "apps/training/sweep.h"

namespace parsimony {
namespace {

struct Arguments {
  Assignments flags;
  std::string preset, config;
  std::vector<std::vector<std::string>> sweeps;
  RunRequest request;
};

std::vector<std::string> models_of(const TrainingCommand& command) {
  std::vector<std::string> names;
  for (const ModelSpec& model : registered_models()) {
    if (model.task == command.task) names.push_back(model.name);
  }
  return names;
}

void add_arguments(CLI::App& app, const TrainingCommand& command, Arguments& arguments) {
  app.add_option("--preset", arguments.preset,
                 "Start from named settings; an unknown name lists them")
      ->type_name("NAME[,NAME...]")
      ->take_last();
  app.add_option("--config", arguments.config,
                 "Read settings from TOML, such as a run's config.toml")
      ->type_name("FILE");
  app.add_option(
         "--sweep", arguments.sweeps,
         "A run under --out for each value of a setting, or of `preset`; repeat it for a grid")
      ->type_name("NAME VALUE");
  app.add_flag("--resume", arguments.request.resume,
               "Continue the run if it has a checkpoint, else start it");
  app.add_flag("--dry-run", arguments.request.dry_run,
               "Print the layers and the memory needed, and stop");
  app.add_flag("--json", arguments.request.json, "Print the results as JSON");
  for (Setting setting : all_settings()) {
    if (setting.name == "model") setting.choices = models_of(command);
    add_flag(app, setting, arguments.flags);
  }
  describe(app, command.examples);
}

Assignments given_by(const Arguments& arguments, const Assignments& after_presets = {}) {
  Assignments given = preset(arguments.preset);
  std::ranges::copy(after_presets, std::back_inserter(given));
  if (!arguments.config.empty())
    std::ranges::copy(read_config(arguments.config), std::back_inserter(given));
  std::ranges::copy(arguments.flags, std::back_inserter(given));
  return given;
}

// A config file then repeats the run from any folder.
Settings with_whole_paths(Settings settings) {
  for (std::string* path : {&settings.data, &settings.labels, &settings.init, &settings.unlabeled,
                            &settings.seen_classes}) {
    if (!path->empty() && !(path == &settings.seen_classes && *path == "paper"))
      *path = std::filesystem::weakly_canonical(std::filesystem::absolute(*path));
  }
  if (settings.data.empty()) settings.data = std::filesystem::path(settings.labels).parent_path();
  return settings;
}

// From weakest to strongest: the model's recipe, the run being resumed, presets, --config, flags.
Settings settings_from(const Arguments& arguments, const TrainingCommand& command) {
  Assignments given = given_by(arguments);
  given = given_by(
      arguments,
      scarce_recipe(with_whole_paths(resolve_settings(command.default_model, given)), given));
  const RunFolder folder{with_assignments({}, given).out};
  if (folder.path.empty() && !arguments.request.dry_run)
    throw UsageError("--out is required: give the folder for this run (see --help)");
  if (arguments.request.resume && !folder.path.empty() &&
      (exists(folder.config()) || exists(folder.checkpoint()))) {
    folder.refuse_foreign_files();
    const Assignments saved = read_config(folder.config());
    // Until its first checkpoint a run may become another model's, with that model's recipe.
    const std::string model = resolve_settings(command.default_model, saved).model;
    Settings as_saved;
    as_saved.model = model;
    if (exists(folder.checkpoint()) || with_assignments(as_saved, given).model == model)
      given.insert(given.begin(), saved.begin(), saved.end());
  }
  Settings settings = resolve_settings(command.default_model, given);
  if (std::ranges::count(models_of(command), settings.model) == 0) {
    throw UsageError("--model {} is not for this binary, which trains {}", settings.model,
                     fmt::join(models_of(command), ", "));
  }
  check_combination(settings, launched_processes());
  if (settings.pretrained && settings.init.empty() && !arguments.request.dry_run) {
    throw UsageError(
        "this recipe starts from pretrained weights: `datasets/download.sh {0}` fetches them, "
        "and --init data/{0}.safetensors uses them. --no-pretrained starts from nothing",
        settings.model);
  }
  return with_whole_paths(settings);
}

void warn_if_nothing_is_clustered(const Settings& settings, const Assignments& flags) {
  if (settings.clusters_anything()) return;
  const bool said_none =
      std::ranges::count(flags, "cluster", &Assignment::name) > 0 && settings.cluster == "none";
  std::vector<std::string> idle;
  for (const Setting& setting : all_settings()) {
    const bool typed = std::ranges::count(flags, setting.name, &Assignment::name) > 0;
    const bool is_used = settings.through_centers && setting.name == "clusters";
    if (setting.group == "Clustering" && !said_none && typed && !is_used)
      idle.push_back("--" + setting.name);
  }
  if (!idle.empty())
    note(
        "warning: nothing is clustered, in spite of {}: that needs --cluster sample, spatial or "
        "channel, and a --lambda above 0",
        fmt::join(idle, ", "));
}

std::vector<Settings> swept_settings(const Arguments& arguments, const TrainingCommand& command) {
  const std::filesystem::path out = with_assignments({}, given_by(arguments)).out;
  if (out.empty() && !arguments.request.dry_run)
    throw UsageError("--out is required: give the folder for this sweep's runs");
  if (launched_processes() > 1)
    throw UsageError("--sweep runs in one process, and several were started");
  std::vector<Settings> runs;
  std::map<std::string, std::string> folders;  // by their settings
  for (const Assignments& combination : sweep_combinations(arguments.sweeps)) {
    Arguments one = arguments;
    for (const Assignment& assignment : combination) {
      if (assignment.name == "preset")
        one.preset += (one.preset.empty() ? "" : ",") + assignment.value;
      if (assignment.name != "preset") one.flags.push_back(assignment);
    }
    one.flags.push_back({"out", out / sweep_folder_name(combination), ""});
    Settings& run = runs.emplace_back(settings_from(one, command));
    const auto [twin, is_new] = folders.emplace(to_toml(run), run.out);
    if (!is_new) throw UsageError("--sweep has one run twice: {} and {}", twin->second, run.out);
    // A run's bits depend on its threads, so one that has started keeps them.
    if (const RunFolder folder{run.out}; run.threads == 0 && exists(folder.checkpoint()))
      run.threads = folder.settings().threads;
  }
  return runs;
}

}  // namespace

int train_main(int argc, char** argv, const TrainingCommand& command) {
  CLI::App app(command.description, command.name);
  Arguments arguments;
  add_arguments(app, command, arguments);
  std::unique_ptr<Communicator> world;
  const int status = run_command(app, argc, argv, [&] {
    Assignments own = arguments.config.empty() ? Assignments{} : read_config(arguments.config);
    own.insert(own.end(), arguments.flags.begin(), arguments.flags.end());
    if (!arguments.sweeps.empty()) {
      const std::vector<Settings> runs = swept_settings(arguments, command);
      for (const std::vector<std::string>& sweep : arguments.sweeps)
        own.push_back({sweep[0], "", ""});
      if (std::ranges::none_of(runs, &Settings::clusters_anything))
        warn_if_nothing_is_clustered(runs[0], own);
      return run_sweep(runs, arguments.request);
    }
    const Settings settings = settings_from(arguments, command);
    world = join_processes();
    if (world->leads()) warn_if_nothing_is_clustered(settings, own);
    run_training(settings, arguments.request, *world);
  });
  if (status != 0 && world) world->abort(status);  // the others may be waiting for this process
  return status;
}

int run_app(int argc, char** argv, ModelSpec model) {
  const std::string program = std::filesystem::path(argv[0]).filename();
  const TrainingCommand command{
      .name = program,
      .description = fmt::format("Trains {}. `{} report --help` and so on look at its runs.",
                                 model.name, program),
      .task = model.task,
      .examples =
          fmt::format("  {0} --data DIR --out RUN\n  {0} clusters RUN --out clusters.png", program),
      .default_model = model.name};
  register_model(std::move(model));
  return argc > 1 && argv[1][0] != '-' ? inspect_main(argc, argv, program)
                                       : train_main(argc, argv, command);
}

}  // namespace parsimony
