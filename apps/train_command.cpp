#include "apps/train_command.h"

#include <fmt/ranges.h>

#include <set>

#include "apps/app.h"
#include "apps/command_line.h"
#include "apps/inspect_command.h"
#include "apps/table_formats.h"
#include "apps/training_output.h"
#include "workflows/sweep.h"

namespace parsimony {
namespace {

struct TrainArguments {
  SettingsRequest request;
  std::vector<std::vector<std::string>> sweeps = {};
  bool dry_run = false, json = false;
};

void add_arguments(CLI::App& app, const TrainingCommand& command, TrainArguments& arguments) {
  app.add_option("--preset", arguments.request.preset,
                 "Start from named settings; an unknown name lists them")
      ->type_name("NAME[,NAME...]")
      ->take_last();
  app.add_option("--config", arguments.request.config,
                 "Read settings from TOML, such as a run's config.toml")
      ->type_name("FILE");
  app.add_option(
         "--sweep", arguments.sweeps,
         "A run under --out for each value of a setting, or of `preset`; repeat it for a grid")
      ->type_name("NAME VALUE");
  app.add_flag("--resume", arguments.request.resume,
               "Continue the run if it has a checkpoint, else start it");
  app.add_flag("--dry-run", arguments.dry_run,
               "Print each setting with its origin, the layers and the memory needed, and stop");
  app.add_flag("--json", arguments.json, "Print the results as JSON");
  for (const Flag& flag : all_flags()) add_flag(app, flag.name, arguments.request.flags);
  app.get_option("--model")->type_name(model_names(command.task));
  describe(app, command.examples);
}

void check_task(const Settings& settings, Task task) {
  if (find_model(settings.model.name).task != task)
    throw UsageError("--model {} is not for this binary, which trains {}", settings.model.name,
                     model_names(task));
}

void warn_if_nothing_is_clustered(const ResolvedSettings& resolved) {
  const Settings& settings = resolved.settings;
  if (settings.clustering.is_on() ||
      (assigns(resolved.typed, "cluster") && !settings.clustering.has_modes()))
    return;
  std::vector<std::string> idle;
  for (const Flag& flag : all_flags()) {
    const bool is_used = settings.model.through_centers && flag.name == "clusters";
    if (flag.group == "Clustering" && assigns(resolved.typed, flag.name) && !is_used)
      idle.push_back("--" + flag.name);
  }
  if (!idle.empty())
    note(
        "warning: nothing is clustered, in spite of {}: that needs --cluster sample, spatial or "
        "channel, and a --lambda above 0",
        fmt::join(idle, ", "));
}

void run_sweep(const TrainArguments& arguments, Task task) {
  if (launched_processes() > 1)
    throw UsageError("--sweep runs in one process, and several were started");
  const std::vector<ResolvedSettings> all = sweep_settings(arguments.request, arguments.sweeps);
  if (all[0].settings.output.folder.find('/') == std::string::npos && !arguments.dry_run)
    throw UsageError("--out is required: give the folder for this sweep's runs");
  SweepOptions options{{}, arguments.dry_run};
  std::set<std::string> variations;
  for (const ResolvedSettings& run : all) {
    check_task(options.runs.emplace_back(run.settings), task);
    if (!run.varied.empty() && variations.insert(variations_in_words(run)).second)
      note("{}", variations_in_words(run));
  }
  if (std::ranges::none_of(options.runs, &ClusterSettings::is_on, &Settings::clustering))
    warn_if_nothing_is_clustered(all[0]);
  const SweepResult result = sweep(options, terminal());
  if (arguments.dry_run) {
    for (const Settings& run : options.runs) fmt::print("{}\n", printable(run.output.folder));
    return;
  }
  fmt::print("{}", format_comparison(result.comparison, arguments.json ? "json" : "text"));
  if (result.failed > 0 || result.diverged == all.size())
    throw Error("{} of {} runs failed", result.failed + result.diverged, all.size());
}

void run_one(const TrainArguments& arguments, const ResolvedSettings& resolved,
             Communicator& world) {
  if (world.leads()) warn_if_nothing_is_clustered(resolved);
  if (world.leads() && !resolved.varied.empty()) note("{}", variations_in_words(resolved));
  const TrainOptions options{
      resolved.settings, arguments.request.resume, &world,
      [&](const TrainResult& result) { print_summary(result.summary, arguments.json); }};
  if (arguments.dry_run) {
    const DryRun plan = dry_run(options, terminal());
    if (world.leads()) print_dry_run(plan, resolved, arguments.json);
    if (!plan.refusal.empty()) throw Error("{}", plan.refusal);
    return;
  }
  train(options, terminal());
  if (world.leads() && !arguments.json) print_location({resolved.settings.output.folder});
}

}  // namespace

int train_main(int argc, char** argv, const TrainingCommand& command) {
  CLI::App app(command.description, command.name);
  TrainArguments arguments{{.default_model = command.default_model}};
  add_arguments(app, command, arguments);
  std::unique_ptr<Communicator> world;
  const int status = run_command(app, argc, argv, [&] {
    if (!arguments.sweeps.empty()) return run_sweep(arguments, command.task);
    const ResolvedSettings resolved = resolve_settings(arguments.request);
    check_task(resolved.settings, command.task);
    check_settings(resolved.settings, launched_processes());
    world = join_processes();
    run_one(arguments, resolved, *world);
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
