#include "engine/tuning/autotune.h"

#include "engine/error.h"
#include "kernels/trials/stopwatch.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

// A trial's arrays on a device, outside its cache of blocks.
class TrialOnDevice {
 public:
  TrialOnDevice(Backend& backend, const AnyOperation& like)
      : backend_(backend),
        trial_(like, std::min(backend.precision(), Precision::tf32)),
        memory_(backend.allocate(trial_.start().size()),
                [&backend](void* all) { backend.release(all); }),
        operation_(trial_.at(memory_.get())) {
    backend_.copy(memory_.get(), trial_.start().data(), trial_.start().size());
  }

  const AnyOperation& operation() const { return operation_; }

  // For a CPU, whose memory is the host's. A GPU's kernels are checked by its gate.
  void check(const std::string& candidate) {
    backend_.copy(memory_.get(), trial_.start().data(), trial_.result_bytes());
    backend_.submit(operation_);
    const double error = trial_.error_of(static_cast<const std::byte*>(memory_.get()));
    if (!(error <= trial_.tolerance(candidate))) throw Error("its result is off by {:.2g}", error);
  }

 private:
  Backend& backend_;
  Trial trial_;
  std::shared_ptr<void> memory_;
  AnyOperation operation_;
};

class Autotuner {
 public:
  Autotuner(Device& device, const AnyOperation& operation)
      : backend_(device.backend()),
        candidates_(backend_.list_candidates(operation)),
        trial_(backend_, operation) {}
  Autotuner(const Autotuner&) = delete;
  Autotuner& operator=(const Autotuner&) = delete;
  ~Autotuner() { select(""); }

  void check_all() {
    const std::vector<std::string> names = backend_.chooser().applicable(candidates_);
    // All checks come first, since a wrong kernel takes its family with it.
    for (const std::string& name : names) backend_.check_candidate(trial_.operation(), name);
    for (const std::string& name : names) {
      const std::string why =
          backend_.chooser().why_dropped(candidates_, candidates_.position_of(name));
      why.empty() ? enter(name) : void(dropped_[name] = why);
    }
  }

  // The leaders take turns, so that a slow spell of the machine hits them all.
  void time_leaders() {
    constexpr int most_rounds = 8;
    constexpr double enough_seconds = 0.15, close = 1.25;
    double spent = 0;
    for (int round = 0; !entries_.empty() && round < most_rounds && spent < enough_seconds;
         ++round) {
      const double limit = close * entries_.at(fastest()).seconds();
      const auto leads = [&](const auto& entry) { return entry.second.seconds() <= limit; };
      // One slow run is not enough to put out the rule's choice.
      const std::string usual = round == 0 ? by_rule() : fastest();
      if (std::ranges::count_if(entries_, leads) == 1 && usual == fastest()) return;
      for (auto& entry : entries_) {
        if (!leads(entry) && entry.first != usual) continue;
        select(entry.first);
        spent += entry.second.time_again();
      }
    }
  }

  // The rule's choice stays unless another wins by more than the clock's noise.
  PlannedKernel outcome() {
    if (entries_.empty())
      return {candidates_.operation, candidates_.shape, by_rule(), {}, dropped_, ""};
    const double margin = on_gpu() ? 0.99 : 0.95;
    const std::string usual = by_rule(), best = fastest();
    const bool stays = entries_.contains(usual) &&
                       entries_.at(best).seconds() > margin * entries_.at(usual).seconds();
    PlannedKernel result{
        candidates_.operation, candidates_.shape, stays ? usual : best, {}, dropped_, ""};
    for (const auto& [name, stopwatch] : entries_)
      result.microseconds[name] = std::round(1e8 * stopwatch.seconds()) / 100;
    return result;
  }

 private:
  bool on_gpu() const { return backend_.kind() == "cuda"; }
  void select(const std::string& name) {
    backend_.chooser().plan(candidates_.operation, candidates_.shape, name);
  }
  std::string by_rule() {
    select("");
    return backend_.chooser().chosen(candidates_);
  }
  std::string fastest() const {
    return std::ranges::min_element(entries_, {}, [](auto& one) { return one.second.seconds(); })
        ->first;
  }

  void enter(const std::string& name) {
    select(name);
    try {
      on_gpu() || name == candidates_.list.back().name ? backend_.submit(trial_.operation())
                                                       : trial_.check(name);
      entries_.try_emplace(name, backend_, trial_.operation());
    } catch (const std::exception& error) {
      dropped_[name] = error.what();
    }
    backend_.synchronize();  // which throws if the device itself has failed
  }

  Backend& backend_;
  CandidateList candidates_;
  TrialOnDevice trial_;
  std::map<std::string, Stopwatch> entries_;
  std::map<std::string, std::string> dropped_;
};

}  // namespace

PlannedKernel autotune(Device& device, const AnyOperation& operation) {
  Autotuner tuner(device, operation);
  tuner.check_all();
  tuner.time_leaders();
  PlannedKernel outcome = tuner.outcome();
  outcome.device = plan_identity(device);
  return outcome;
}

double seconds_of_one_run(Device& device, const AnyOperation& operation) {
  const TrialOnDevice trial(device.backend(), operation);
  device.run(trial.operation());
  return Stopwatch(device.backend(), trial.operation()).seconds();
}

}  // namespace parsimony
