#include "apps/common/train.h"

#include <fmt/ranges.h>

#include "apps/common/command_line.h"
#include "apps/common/config.h"
#include "apps/common/training_run.h"

namespace parsimony {
namespace {

struct Arguments {
  Assignments flags;
  std::string preset, config;
  RunRequest request;
};

void add_arguments(CLI::App& app, const TrainingCommand& command, Arguments& arguments) {
  app.add_option("--preset", arguments.preset,
                 "Start from named settings; an unknown name lists them")
      ->type_name("NAME[,NAME...]")
      ->take_last();
  app.add_option("--config", arguments.config,
                 "Read settings from TOML, such as a run's config.toml")
      ->type_name("FILE");
  app.add_flag("--resume", arguments.request.resume,
               "Continue the run if it has a checkpoint, else start it");
  app.add_flag("--dry-run", arguments.request.dry_run,
               "Print the layers and the memory needed, and stop");
  app.add_flag("--json", arguments.request.json, "Print the results as JSON");
  for (Setting setting : all_settings()) {
    if (setting.name == "model") setting.choices = command.models;
    add_flag(app, setting, arguments.flags);
  }
  describe(app, command.examples);
}

// From weakest to strongest: the model's recipe, the run being resumed, presets, --config, flags.
Settings settings_from(const Arguments& arguments, const TrainingCommand& command) {
  Assignments given = preset(arguments.preset);
  if (!arguments.config.empty())
    std::ranges::copy(read_config(arguments.config), std::back_inserter(given));
  std::ranges::copy(arguments.flags, std::back_inserter(given));
  const RunFolder folder{with_assignments({}, given).out};
  if (folder.path.empty() && !arguments.request.dry_run)
    throw UsageError("--out is required: give the folder for this run (see --help)");
  if (arguments.request.resume && !folder.path.empty() &&
      (exists(folder.config()) || exists(folder.checkpoint()))) {
    folder.refuse_foreign_files();
    const Assignments saved = read_config(folder.config());
    // Until its first checkpoint a run may become another model's, with that model's recipe.
    const std::string model = resolve_settings(command.models.front(), saved).model;
    Settings as_saved;
    as_saved.model = model;
    if (exists(folder.checkpoint()) || with_assignments(as_saved, given).model == model)
      given.insert(given.begin(), saved.begin(), saved.end());
  }
  Settings settings = resolve_settings(command.models.front(), given);
  if (std::ranges::count(command.models, settings.model) == 0) {
    throw UsageError("--model {} is not for this binary, which trains {}", settings.model,
                     fmt::join(command.models, ", "));
  }
  // A config file then repeats the run from any folder.
  for (std::string* path :
       {&settings.data, &settings.init, &settings.unlabeled, &settings.seen_classes}) {
    if (!path->empty() && !(path == &settings.seen_classes && *path == "paper"))
      *path = std::filesystem::weakly_canonical(std::filesystem::absolute(*path));
  }
  return settings;
}

void warn_if_nothing_is_clustered(const Settings& settings, const Assignments& flags) {
  if (settings.clusters_anything()) return;
  const bool said_none =
      std::ranges::count(flags, "cluster", &Assignment::name) > 0 && settings.cluster == "none";
  std::vector<std::string> idle;
  for (const Setting& setting : all_settings()) {
    const bool typed = std::ranges::count(flags, setting.name, &Assignment::name) > 0;
    if (setting.group == "Clustering" && !said_none && typed) idle.push_back("--" + setting.name);
  }
  if (!idle.empty())
    note(
        "warning: nothing is clustered, in spite of {}: that needs --cluster sample, spatial or "
        "channel, and a --lambda above 0",
        fmt::join(idle, ", "));
}

}  // namespace

int train_main(int argc, char** argv, const TrainingCommand& command) {
  CLI::App app(command.description, command.name);
  Arguments arguments;
  add_arguments(app, command, arguments);
  std::unique_ptr<Team> team;
  const int status = run_command(app, argc, argv, [&] {
    const Settings settings = settings_from(arguments, command);
    check_combination(settings, launched_processes());
    team = join_team();
    Assignments own = arguments.config.empty() ? Assignments{} : read_config(arguments.config);
    own.insert(own.end(), arguments.flags.begin(), arguments.flags.end());
    if (team->leads()) warn_if_nothing_is_clustered(settings, own);
    run_training(settings, arguments.request, *team);
  });
  if (status != 0 && team) team->abort(status);  // the others may be waiting for this process
  return status;
}

}  // namespace parsimony
