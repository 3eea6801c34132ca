#include "engine/tuning/contest.h"

#include "engine/error.h"
#include "kernels/trials/stopwatch.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

class Contest {
 public:
  Contest(Device& device, const AnyOperation& operation)
      : backend_(device.backend()),
        offers_(backend_.offers(operation)),
        expected_(backend_),
        actual_(backend_),
        operation_(operation.trial(actual_)) {
    const AnyOperation general = operation.trial(expected_);
    expected_.reset();
    select(offers_.list.back().name);
    backend_.submit(general);
    backend_.synchronize();
  }
  Contest(const Contest&) = delete;
  Contest& operator=(const Contest&) = delete;
  ~Contest() { select(""); }

  void enter_all(const PlanCache& cache) {
    for (const std::string& name : backend_.chooser().applicable(offers_)) {
      if (name == offers_.list.back().name) {
        enter(name);
      } else if (cache.crashed(offers_, name)) {
        dropped_[name] = "the process ended while it ran";
      } else {
        enter_with_care(name, cache);
      }
    }
  }

  // The leaders take turns, so that a slow spell of the machine hits them all.
  void time_leaders() {
    constexpr int most_rounds = 8;
    constexpr double enough_seconds = 0.15, close = 1.25;
    double spent = 0;
    for (int round = 0; round < most_rounds && spent < enough_seconds; ++round) {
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
    const double margin = on_gpu() ? 0.99 : 0.95;
    const std::string usual = by_rule(), best = fastest();
    const bool stays = entries_.contains(usual) &&
                       entries_.at(best).seconds() > margin * entries_.at(usual).seconds();
    PlannedKernel result{offers_.operation, offers_.shape, stays ? usual : best, {}, dropped_, ""};
    for (const auto& [name, stopwatch] : entries_)
      result.microseconds[name] = std::round(1e8 * stopwatch.seconds()) / 100;
    return result;
  }

 private:
  bool on_gpu() const { return backend_.kind() == "cuda"; }
  void select(const std::string& name) {
    backend_.chooser().plan(offers_.operation, offers_.shape, name);
  }
  std::string by_rule() {
    select("");
    return offers_.list[backend_.chooser().choose(offers_)].name;
  }
  std::string fastest() const {
    return std::ranges::min_element(entries_, {}, [](auto& one) { return one.second.seconds(); })
        ->first;
  }

  void enter(const std::string& name) {
    select(name);
    // The general kernel has run already, and is right by definition.
    if (name != offers_.list.back().name) {
      actual_.reset();
      backend_.submit(operation_);
      // In fp32 this is tight enough to find a kernel that multiplies in TF32. A bfloat16 result
      // may be rounded twice.
      const double error = actual_.error_against(expected_),
                   allowed = std::array{1e-4, 5e-3,
                                        2 * Bf16::spacing}[static_cast<int>(backend_.precision())];
      if (!(error <= allowed)) throw Error("its result is off by {:.2g}", error);
    }
    entries_.try_emplace(name, backend_, operation_);
  }

  void enter_with_care(const std::string& name, const PlanCache& cache) {
    PlanCache::Attempt attempt = cache.attempt(offers_, name);
    try {
      enter(name);
    } catch (const std::exception& error) {
      dropped_[name] = error.what();
    }
    try {
      backend_.synchronize();  // after a bad address, a GPU fails everything
    } catch (const std::exception& error) {
      attempt.leave_note();
      throw Error("the kernel {} broke the device on {} {} ({}); run this again, and it is skipped",
                  name, offers_.operation, offers_.shape, error.what());
    }
  }

  Backend& backend_;
  Offers offers_;
  Trial expected_, actual_;
  AnyOperation operation_;
  std::map<std::string, Stopwatch> entries_;
  std::map<std::string, std::string> dropped_;
};

}  // namespace

PlannedKernel hold_contest(Device& device, const AnyOperation& operation, const PlanCache& cache) {
  Contest contest(device, operation);
  contest.enter_all(cache);
  contest.time_leaders();
  PlannedKernel outcome = contest.outcome();
  outcome.device = plan_identity(device);
  return outcome;
}

double seconds_of_one_run(Device& device, const AnyOperation& operation) {
  Trial trial(device.backend());
  const AnyOperation on_arrays = operation.trial(trial);
  trial.reset();
  device.run(on_arrays);
  return Stopwatch(device.backend(), on_arrays).seconds();
}

}  // namespace parsimony
