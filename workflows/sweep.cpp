#include "workflows/sweep.h"

#include <omp.h>

#include <future>
#include <set>

#include "workflows/runs/scores.h"
#include "workflows/training/training_run.h"

#include "kernels/host_memory.h"
#include "workflows/training/run_checks.h"

namespace parsimony {
namespace {

constexpr std::size_t most_sweep_runs = 10000, most_runs_on_a_gpu = 8;

// One stage for all the runs, and each note only once, however many runs make it.
class SweepMonitor {
 public:
  SweepMonitor(std::size_t runs, const Monitor& outer) : outer_(outer), shares_(runs) {}

  Monitor for_checks() {
    return {outer_.progress, [this](const std::string& line) { say(line); }};
  }
  Monitor for_run(std::size_t run, const std::string& name) {
    const auto progress = [=, this](const Progress& now) {
      return now.stage != "training" || now.ended || advance(run, name, now.done, now.total);
    };
    return {progress, for_checks().note};
  }
  void end(std::size_t run, const std::string& outcome) {
    const std::scoped_lock lock(mutex_);
    total_ += 1 - shares_[run];
    say(fmt::format("[{}/{}] {}", ++ended_, shares_.size(), outcome));
  }
  bool goes_on(const std::string& log_line = {}) {
    const std::scoped_lock lock(mutex_);
    stopped_ =
        !stage_.goes_on(std::llround(1000 * total_ / shares_.size()), 1000,
                        fmt::format("{} of {} runs ended", ended_, shares_.size()), log_line) ||
        stopped_;
    return !stopped_;
  }

 private:
  void say(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    if (said_.insert(line).second && outer_.note) outer_.note(line);
  }
  // A log gets a line when a run starts, and at each tenth of it.
  bool advance(std::size_t run, const std::string& name, Index step, Index steps) {
    const std::scoped_lock lock(mutex_);
    const double share = step > 0 ? 1.0 * step / steps : 0,
                 before = std::exchange(shares_[run], share);
    total_ += share - before;
    const bool is_logged =
        step > 0 && (before == 0 || std::floor(10 * share) > std::floor(10 * before));
    return goes_on(is_logged ? fmt::format("{}: step {}/{}", name, step, steps) : "");
  }

  std::recursive_mutex mutex_;
  const Monitor& outer_;
  Stage stage_{"sweep", true};
  std::set<std::string> said_;
  std::vector<double> shares_;
  double total_ = 0;
  std::size_t ended_ = 0;
  bool stopped_ = false;
};

// Refuses any run that could not start, and says how many can train at once. A CPU does more with
// a core for each run than with all its cores on one, which have to wait for each other.
std::size_t plan_sweep(std::vector<Settings>& runs, const RunRequest& request) {
  const std::size_t cores = omp_get_max_threads();
  std::size_t at_once = runs.size();
  bool on_gpu = false;
  std::set<std::filesystem::path> folders;
  for (const Settings& settings : runs) {
    if (!settings.output.folder.empty() &&
        !folders.insert(std::filesystem::weakly_canonical(settings.output.folder)).second)
      throw UsageError("two runs of the sweep have the folder {}", settings.output.folder);
    Device opened = open_device(settings.device);
    const TrainingRun run(settings, request, opened);
    run.introduce();
    run.check_init();
    check_memory(run.memory(), opened);
    on_gpu = opened.backend().kind() == "cuda";
    const auto [device, host] = run.memory();
    at_once =
        std::min({at_once, host_memory_left() / (host + (on_gpu ? 1 : 2) * device),
                  on_gpu ? std::min(most_runs_on_a_gpu, opened.backend().available_bytes() / device)
                         : cores / std::max<std::size_t>(settings.device.threads, 1)});
  }
  at_once = std::max<std::size_t>(at_once, 1);
  for (Settings& settings : runs) {
    if (settings.device.threads == 0 && !on_gpu)
      settings.device.threads = static_cast<int>(cores / at_once);
  }
  return at_once;
}

// Before any run trains, since that would disturb the clock. The runs that have started keep their
// choices, and pass them on to the others.
KernelPlan choose_kernels(const std::vector<Settings>& runs, RunRequest request) {
  KernelPlan shared;
  const auto add = [&](const KernelPlan& plan) {
    for (const PlannedKernel& one : plan) {
      if (!find_in(shared, {one.operation, one.shape, {}}, one.device)) shared.push_back(one);
    }
  };
  std::vector<Settings> tuned = runs;
  std::erase_if(tuned,
                [](const Settings& run) { return !tunes(run.device, open_device(run.device)); });
  for (const Settings& run : tuned) add(stored_plan({run.output.folder}));
  request.plan = &shared;
  for (const Settings& run : tuned) {
    Device device = open_device(run.device);
    add(TrainingRun(run, request, device).choose_kernels());
  }
  return shared;
}

std::string outcome_of(const Json& summary) {
  const std::string split = summary.contains("validation_count") ? "validation"
                            : summary.contains("test_count")     ? "test"
                                                                 : "train";
  if (summary.contains(split + "_error"))
    return fmt::format("{} error {:.3f}", split, summary.value(split + "_error", 0.0));
  if (!summary.contains(split + "_accuracy")) return "no score";
  const double plain = summary[split + "_accuracy"],
               balanced = summary.value(split + "_balanced_accuracy", plain);
  return fmt::format("{} accuracy {:.2f}%", split, plain) +
         (differ_much(plain, balanced) ? fmt::format(", balanced {:.2f}%", balanced) : "");
}

// "lambda=0.1_seed=2". A preset and its seed are "cifar10-sample-2".
std::string sweep_folder_name(const Assignments& combination) {
  if (combination.size() == 2 && combination[0].name == "preset" && combination[1].name == "seed")
    return combination[0].value + "-" + combination[1].value;
  std::string name;
  for (const Assignment& assignment : combination)
    name += fmt::format("{}{}={}", name.empty() ? "" : "_", assignment.name, assignment.value);
  std::ranges::replace(name, '/', '+');
  return name;
}

std::vector<Assignments> sweep_combinations(const std::vector<std::vector<std::string>>& sweeps) {
  std::vector<Assignments> combinations(1);
  std::set<std::string> names = {"out"};
  for (const std::vector<std::string>& sweep : sweeps) {
    if (sweep.size() < 2) throw UsageError("--sweep takes a setting's name, and then its values");
    const std::string& name = sweep[0];
    if (!names.insert(name).second)
      throw UsageError("--sweep {}: this cannot be swept{}", name, name == "out" ? "" : " twice");
    if (combinations.size() * (sweep.size() - 1) > most_sweep_runs)
      throw UsageError("--sweep makes more than the limit of {} runs", most_sweep_runs);
    std::set<std::string> folders;
    for (const std::string& value : std::span(sweep).subspan(1)) {
      if (name != "preset") with_assignments({}, {{name, value, "--sweep"}});
      if (!folders.insert(sweep_folder_name({{name, value, ""}})).second)
        throw UsageError("--sweep {} has {} twice", name, value);
    }
    for (const Assignments& earlier : std::exchange(combinations, {})) {
      for (const std::string& value : std::span(sweep).subspan(1))
        combinations.emplace_back(earlier).push_back({name, value, "--sweep"});
    }
  }
  return combinations;
}

}  // namespace

std::vector<ResolvedSettings> sweep_settings(const SettingsRequest& request,
                                             const std::vector<std::vector<std::string>>& sweeps) {
  SettingsRequest plain = request;
  plain.resume = false;
  const std::filesystem::path out = resolve_settings(plain).settings.output.folder;
  std::vector<ResolvedSettings> runs;
  std::map<std::string, std::string> folders;  // by their settings
  for (const Assignments& combination : sweep_combinations(sweeps)) {
    SettingsRequest one = request;
    for (const Assignment& assignment : combination) {
      if (assignment.name == "preset")
        one.preset += (one.preset.empty() ? "" : ",") + assignment.value;
      if (assignment.name != "preset") one.flags.push_back(assignment);
    }
    one.flags.push_back({"out", out / sweep_folder_name(combination)});
    Settings& run = runs.emplace_back(resolve_settings(one)).settings;
    const auto [twin, is_new] = folders.emplace(to_toml(with_whole_paths(run)), run.output.folder);
    if (!is_new)
      throw UsageError("--sweep has one run twice: {} and {}", twin->second, run.output.folder);
    // A run that has started keeps its threads, which its bits depend on, and its table's encoding.
    if (const RunFolder folder{run.output.folder}; exists(folder.checkpoint())) {
      const Settings stored = folder.settings();
      if (run.device.threads == 0) run.device.threads = stored.device.threads;
      // Nor does it start to frame images as its --init did.
      if (const auto& origins = runs.back().origins;
          origins.contains("fit") && origins.at("fit") == run.model.init)
        run.data.framing = stored.data.framing;
      if (run.data.encoding.empty()) run.data.encoding = stored.data.encoding;
    }
  }
  return runs;
}

SweepResult sweep(const SweepOptions& options, const Monitor& monitor) {
  const MonitorScope outer(monitor);
  std::vector<Settings> runs = options.runs;
  SweepMonitor all(runs.size(), monitor);
  const MonitorScope scope(all.for_checks());
  DataCache cache;
  KernelPlan plan;
  RunRequest request{.resume = true, .dry_run = options.dry_run, .cache = &cache, .in_sweep = true};
  std::size_t at_once = 1;
  // On a thread of its own, so that no run's count of threads stays with the caller.
  std::async(std::launch::async, [&] {
    const MonitorScope checking(all.for_checks());
    at_once = plan_sweep(runs, request);
    if (!options.dry_run) plan = choose_kernels(runs, request);
  }).get();
  request.plan = &plan;
  note("sweep:  {} runs, {} at a time", runs.size(), at_once);
  if (options.dry_run) return {};

  std::atomic<std::size_t> next = 0, failed = 0, diverged = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < runs.size() && all.goes_on(); i = next++) {
      const std::string& name = runs[i].output.folder;
      const MonitorScope of_run(all.for_run(i, name));
      try {
        Device device = open_device(runs[i].device);
        TrainingRun run(runs[i], request, device);
        const Json summary = run.train();
        if (all.goes_on()) run.calibrate();
        if (all.goes_on()) run.report();
        all.end(i, name + ": " + outcome_of(summary));
      } catch (const std::exception& error) {
        ++(dynamic_cast<const Diverged*>(&error) ? diverged : failed);
        all.end(i, name + ": " + error.what());
      }
    }
  };
  std::vector<std::future<void>> workers(at_once);
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  if (!all.goes_on()) throw Stopped("stopped and saved; the same command continues");

  std::vector<std::string> folders;
  for (const Settings& run : runs) {
    if (RunFolder{run.output.folder}.holds_run()) folders.push_back(run.output.folder);
  }
  return {compare_runs(folders), failed, diverged};
}

}  // namespace parsimony
