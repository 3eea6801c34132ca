#include "apps/training/sweep.h"

#include <omp.h>

#include <set>
#include <thread>

#include "apps/reports/table.h"
#include "apps/runs/scores.h"
#include "apps/settings/config.h"
#include "apps/terminal/progress.h"
#include "apps/training/run_checks.h"
#include "kernels/host_memory.h"

namespace parsimony {
namespace {

constexpr std::size_t most_sweep_runs = 10000, most_runs_on_a_gpu = 8;

// One bar for all the runs, and each note only once, however many runs make it.
class SweepDisplay {
 public:
  explicit SweepDisplay(std::size_t runs) : shares_(runs) {}

  void say(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    if (!said_.insert(line).second) return;
    bar_.erase();
    fmt::print(stderr, "{}\n", line);
  }
  // A log has no bar, so it gets a line when a run starts, and at each tenth of it.
  void advance(std::size_t run, const std::string& name, Index step, Index steps) {
    const double share = 1.0 * step / steps, before = set_share(run, share);
    if (!bar_.visible() && (before == 0 || std::floor(10 * share) > std::floor(10 * before)))
      say(printable(fmt::format("{}: step {}/{}", name, step, steps)));
  }
  void end(std::size_t run, const std::string& outcome) {
    set_share(run, 1);
    std::unique_lock lock(mutex_);
    const std::size_t ended = ++ended_;
    lock.unlock();
    say(printable(fmt::format("[{}/{}] {}", ended, shares_.size(), outcome)));
  }

 private:
  double set_share(std::size_t run, double share) {
    const std::scoped_lock lock(mutex_);
    const double before = std::exchange(shares_[run], share);
    total_ += share - before;
    bar_.show(std::llround(1000 * total_ / shares_.size()), 1000,
              fmt::format("{} of {} runs ended", ended_, shares_.size()));
    return before;
  }

  std::mutex mutex_;
  ProgressBar bar_{"sweep"};
  std::set<std::string> said_;
  std::vector<double> shares_;
  double total_ = 0;
  std::size_t ended_ = 0;
};

// Refuses any run that could not start, and says how many can train at once. A CPU does more with
// a core for each run than with all its cores on one, which have to wait for each other.
std::size_t plan_sweep(std::vector<Settings>& runs, const RunRequest& request) {
  const std::size_t cores = omp_get_max_threads();
  std::size_t at_once = runs.size();
  bool on_gpu = false;
  for (const Settings& settings : runs) {
    const TrainingRun run(settings, request, Communicator::solo());
    run.introduce();
    run.check_init();
    check_memory(run.memory(), run.device());
    on_gpu = run.device().backend().kind() == "cuda";
    const auto [device, host] = run.memory();
    at_once = std::min(
        {at_once, host_memory_left() / (host + (on_gpu ? 1 : 2) * device),
         on_gpu ? std::min(most_runs_on_a_gpu, run.device().backend().available_bytes() / device)
                : cores / std::max<std::size_t>(settings.threads, 1)});
  }
  at_once = std::max<std::size_t>(at_once, 1);
  for (Settings& settings : runs) {
    if (settings.threads == 0 && !on_gpu) settings.threads = static_cast<Index>(cores / at_once);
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
  std::erase_if(tuned, [](const Settings& run) { return !tunes(run, open_device(run)); });
  for (const Settings& run : tuned) add(stored_plan({run.out}));
  request.plan = &shared;
  for (const Settings& run : tuned)
    add(TrainingRun(run, request, Communicator::solo()).choose_kernels());
  return shared;
}

std::string outcome_of(const Json& summary) {
  const std::string split = summary.contains("validation_count") ? "validation"
                            : summary.contains("test_count")     ? "test"
                                                                 : "train";
  if (!summary.contains(split + "_accuracy"))
    return fmt::format("{} error {:.3f}", split, summary.value(split + "_error", 0.0));
  const double plain = summary[split + "_accuracy"],
               balanced = summary.value(split + "_balanced_accuracy", plain);
  return fmt::format("{} accuracy {:.2f}%", split, plain) +
         (differ_much(plain, balanced) ? fmt::format(", balanced {:.2f}%", balanced) : "");
}

}  // namespace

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

std::string sweep_folder_name(const Assignments& combination) {
  if (combination.size() == 2 && combination[0].name == "preset" && combination[1].name == "seed")
    return combination[0].value + "-" + combination[1].value;
  std::string name;
  for (const Assignment& assignment : combination)
    name += fmt::format("{}{}={}", name.empty() ? "" : "_", assignment.name, assignment.value);
  std::ranges::replace(name, '/', '+');
  return name;
}

void run_sweep(std::vector<Settings> runs, RunRequest request) {
  DataCache cache;
  request.cache = &cache;
  request.resume = request.exact = true;
  SweepDisplay display(runs.size());
  // Only threads of the sweep's own give their notes to the display, so nothing has to be undone.
  const auto take_notes = [&] { note_taker = [&](const std::string& line) { display.say(line); }; };
  std::size_t at_once = 1;
  KernelPlan plan;
  const auto prepare = [&] {
    take_notes();
    at_once = plan_sweep(runs, request);
    if (!request.dry_run) plan = choose_kernels(runs, request);
  };
  std::async(std::launch::async, prepare).get();
  request.plan = &plan;
  std::vector<std::string> folders(runs.size());
  std::ranges::transform(runs, folders.begin(), &Settings::out);
  display.say(fmt::format("sweep:  {} runs, {} at a time", runs.size(), at_once));
  if (request.dry_run) {
    for (const std::string& folder : folders) fmt::print("{}\n", printable(folder));
    return;
  }

  const StopSignals signals;
  std::atomic<std::size_t> next = 0, failed = 0, diverged = 0;
  const auto work = [&] {
    take_notes();
    for (std::size_t i = next++; i < runs.size() && !StopSignals::requested(); i = next++) {
      RunRequest own = request;
      own.progress = [&](Index done, Index total) { display.advance(i, folders[i], done, total); };
      try {
        TrainingRun run(runs[i], own, Communicator::solo());
        const Json summary = run.train();
        if (!StopSignals::requested()) run.report();
        display.end(i, folders[i] + ": " + outcome_of(summary));
      } catch (const std::exception& error) {
        ++(dynamic_cast<const Diverged*>(&error) ? diverged : failed);
        display.end(i, folders[i] + ": " + error.what());
      }
    }
  };
  std::vector<std::jthread> workers(at_once);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  if (StopSignals::requested())
    throw Error("stopped by a signal and saved; the same command continues");

  std::erase_if(folders, [](const std::string& folder) { return !RunFolder{folder}.holds_run(); });
  fmt::print("{}", format_comparison(compare_runs(folders), request.json ? "json" : "text"));
  if (failed > 0 || diverged == runs.size())
    throw Error("{} of {} runs failed", failed + diverged, runs.size());
}

}  // namespace parsimony
