#include "engine/tuning/tuner.h"

#include <fmt/format.h>

#include <set>

#include "engine/tuning/autotune.h"

namespace parsimony {
namespace {

bool on_gpu(const Device& device) { return device.backend().kind() == "cuda"; }

bool has_a_choice(const Chooser& chooser, const CandidateList& choices) {
  // From the end, where our own kernels are, since they answer sooner than cuDNN.
  return std::any_of(
      choices.list.rbegin() + 1, choices.list.rend(),
      [&](const CandidateList::Entry& one) { return chooser.applies(choices, one.name); });
}

std::optional<PlannedKernel> look_up(const Device& device, const CandidateList& choices,
                                     const PlannedKernel* known, const PlanCache& cache) {
  const auto holds = [&](const PlannedKernel& one) {
    return !one.dropped.contains(one.chosen) &&
           device.backend().chooser().applies(choices, one.chosen);
  };
  if (known && holds(*known)) return *known;
  const std::optional<PlannedKernel> cached = cache.find(choices);
  // Once a GPU's verdicts have been deleted, what they had dropped gets another chance.
  const auto is_back = [&](const auto& dropped) {
    return on_gpu(device) && device.backend().chooser().applies(choices, dropped.first);
  };
  return cached && holds(*cached) && std::ranges::none_of(cached->dropped, is_back) ? cached
                                                                                    : std::nullopt;
}

std::vector<std::string> warnings_about(const KernelPlan& plan, const PlanCache& cache) {
  std::vector<std::string> warnings;
  for (const PlannedKernel& one : plan) {
    for (const auto& [name, reason] : one.dropped) {
      warnings.push_back(fmt::format(
          "the kernel {} is dropped for {} {}: {}. {} runs instead. Please send us this line "
          "({}; kernels {}). It is tried again in a new run once {} is deleted",
          name, one.operation, one.shape, reason, one.chosen, one.device, kernel_build(),
          cache.folder().string()));
    }
  }
  return warnings;
}

}  // namespace

std::vector<AnyOperation> operations_of(const std::function<void(Device&)>& work,
                                        Precision precision) {
  std::vector<AnyOperation> operations;
  Device counter(open_counting_backend(operations, precision));
  work(counter);
  return operations;
}

static KernelPlan make_plan(Device& device, std::span<const AnyOperation> operations,
                            const TuningOptions& options, const PlanCache& cache, bool& stored) {
  const std::string identity = plan_identity(device);
  KernelPlan plan;
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<std::pair<std::size_t, const AnyOperation*>> unknown;  // and their places in the plan
  for (const AnyOperation& operation : operations) {
    const CandidateList choices = device.backend().list_candidates(operation);
    if (!seen.emplace(choices.operation, choices.shape).second ||
        !has_a_choice(device.backend().chooser(), choices))
      continue;
    const auto found = look_up(device, choices, find_in(options.known, choices, identity), cache);
    if (!found) unknown.emplace_back(plan.size(), &operation);
    plan.push_back(found.value_or(PlannedKernel{}));
  }

  int done = 0;
  const int total = static_cast<int>(unknown.size());
  for (const auto& [place, operation] : unknown) {
    if (options.progress) options.progress(done++, total);
    plan[place] = autotune(options.trials ? *options.trials : device, *operation);
    stored = cache.store(device.backend().list_candidates(*operation), plan[place]) && stored;
  }
  if (options.progress && total > 0) options.progress(total, total);
  return plan;
}

KernelPlan tune(Device& device, std::span<const AnyOperation> operations,
                const TuningOptions& options) {
  const PlanCache cache(options.cache, plan_identity(device));
  const auto dropped = [&]() -> const Dropped& { return device.backend().chooser().dropped(); };
  bool stored = true;
  std::size_t dropped_before = dropped().size();
  KernelPlan plan = make_plan(device, operations, options, cache, stored);
  // A family that failed at a later shape may have won at an earlier one.
  while (std::exchange(dropped_before, dropped().size()) < dropped().size()) {
    TuningOptions again = options;
    again.known = plan;
    plan = make_plan(device, operations, again, cache, stored);
  }

  // A GPU's gate gives its own.
  std::vector<std::string> warnings = warnings_about(on_gpu(device) ? KernelPlan{} : plan, cache);
  if (!stored && !options.cache.empty())
    warnings.push_back(fmt::format("cannot write to the cache {}, so the next run measures again",
                                   options.cache.string()));
  for (const std::string& warning : warnings)
    options.warn ? options.warn(warning) : fmt::print(stderr, "warning: {}\n", warning);
  follow(device, plan);
  return plan;
}

double seconds_in_libraries(Device& device, std::span<const AnyOperation> operations,
                            const KernelPlan& plan) {
  const std::string identity = plan_identity(device);
  double seconds = 0;
  for (const AnyOperation& operation : operations) {
    const CandidateList choices = device.backend().list_candidates(operation);
    const auto chosen = [&] { return device.backend().chooser().chosen(choices); };
    if (is_from_library(chosen())) device.backend().check_candidate(operation, chosen());
    const std::string name = chosen();
    if (!is_from_library(name)) continue;
    const PlannedKernel* const planned = find_in(plan, choices, identity);
    seconds += planned && planned->microseconds.contains(name)
                   ? planned->microseconds.at(name) / 1e6
                   : seconds_of_one_run(device, operation);
  }
  return seconds;
}

}  // namespace parsimony
