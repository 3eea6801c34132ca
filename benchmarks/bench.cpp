#include "benchmarks/bench.h"

#include <benchmark/benchmark.h>

#include <algorithm>

#include "engine/tuning/autotune.h"
#include "workflows/training/run_plan.h"

namespace parsimony::bench {
namespace {

void report(benchmark::State& state, std::vector<double> seconds, const Cost& cost,
            const Roofline& roofline) {
  std::ranges::sort(seconds);
  const double median = seconds[seconds.size() / 2];
  state.counters["median_ms"] = 1e3 * median;
  state.counters["spread%"] =
      100 * (seconds[seconds.size() * 3 / 4] - seconds[seconds.size() / 4]) / median;
  state.counters["GFLOP/s"] = cost.flops / median / 1e9;
  state.counters["MB"] = cost.bytes / 1e6;
  state.counters["GB/s"] = cost.bytes / median / 1e9;
  state.counters["roofline%"] = 100 * roofline.least_seconds(cost) / median;
}

}  // namespace

double Bench::seconds_of(const Backend::Work& work, bool cold) {
  if (!on_gpu()) return device_.backend().time(work);
  // The GPU is busy when the first event is queued, so the host's launch time stays out.
  if (!larger_than_l2_) larger_than_l2_ = Buffer<float>::zeros(device_, 64 << 20);
  device_.run(Scale{
      .count = larger_than_l2_.size(), .x = larger_than_l2_.data(), .y = larger_than_l2_.data()});
  if (!cold) work();
  return device_.backend().time(work);
}

void Bench::add(const std::string& name, Cost cost, const std::function<Prepared()>& prepare) {
  const auto measure = [=, this](benchmark::State& state, bool cold) {
    try {
      if (prepared_name_ != name) {
        prepared_name_.clear();
        prepared_ = {};
        device_.trim();
        prepared_ = prepare();
        prepared_name_ = name;
      }
      if (only_checks_) {
        while (state.KeepRunning()) state.SetIterationTime(0);
        return state.SetLabel(prepared_.label.empty() ? "right" : "right: " + prepared_.label);
      }
      std::vector<double> seconds;
      while (state.KeepRunning())
        state.SetIterationTime(seconds.emplace_back(seconds_of(prepared_.work, cold)));
      report(state, seconds, {cost.flops, cost.bytes + prepared_.bytes}, roofline_);
      state.counters["launches"] = static_cast<double>(prepared_.launches);
      state.SetLabel(prepared_.label);
    } catch (const std::exception& error) {
      failed_ = true;
      state.SkipWithError(error.what());
    }
  };
  for (const bool cold : {false, true}) {
    if (cold && (!on_gpu() || only_checks_)) continue;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers
    auto* const registered =
        benchmark::RegisterBenchmark((name + (cold ? "/cold" : "")).c_str(), measure, cold)
            ->UseManualTime()
            ->Unit(benchmark::kMillisecond);
    if (only_checks_) registered->Iterations(1);
  }
}

// The GPU is checked against the CPU's kernels. The CPU is checked against the reference, which is
// so slow that a large layer gets a smaller batch.
Bench::Prepared Bench::prepare_operation(const std::string& name,
                                         const Implementation& implementation, Cost cost, int batch,
                                         const std::function<Case(int)>& make) {
  const int most = only_checks_ ? std::min(batch, 4) : batch;
  const int checked =
      on_gpu() ? batch : static_cast<int>(std::clamp<double>(batch * 1.5e9 / cost.flops, 1, most));
  auto operands = std::make_shared<Operands>(device_);
  Backend::Work work = implementation.prepare(make(checked)(*operands));
  const Index launches = device_.backend().launches();
  work();
  const Index launched = device_.backend().launches() - launches;

  if (!expected_ || expected_->name != name) {
    expected_.reset();
    expected_ = std::make_unique<Expected>(
        name, on_gpu() ? open_cpu_backend() : open_reference_backend(), device_);
    expected_->oracle.run(make(checked)(expected_->operands));
  }
  if (const std::string difference = operands->difference_from(expected_->operands, tolerance());
      !difference.empty())
    throw Error("wrong result: {}", difference);

  if (checked < batch && !only_checks_) {
    work = {};
    operands = std::make_shared<Operands>(device_);
    work = implementation.prepare(make(batch)(*operands));
    work();
  }
  return {[operands, work] { work(); }, launched,
          checked < batch ? fmt::format("checked at batch {}", checked) : ""};
}

void Bench::tune(std::span<const AnyOperation> operations) {
  if (!tunes(settings_, device_) || std::ranges::none_of(operations, [](const AnyOperation& one) {
        return one.cpu_candidates || one.cuda_candidates;
      }))
    return;
  for (const PlannedKernel& one : tune_as_stage(device_, settings_, operations, plan_)) {
    if (!find_in(plan_, {one.operation, one.shape, {}}, one.device)) plan_.push_back(one);
  }
}

std::string Bench::fastest_of(const std::string& family, const AnyOperation& operation) {
  std::map<double, std::string> by_time;
  for (const std::string& name : candidates_of(device_, operation)) {
    if (family_of(name) != family) continue;
    const Forcing forcing(device_, operation, name);
    by_time[seconds_of_one_run(device_, operation)] = name;
  }
  if (by_time.empty()) throw Error("{} has nothing for this shape", family);
  return by_time.begin()->second;
}

// A library is one case, at its best. Which of its ways apply is slow to find out.
std::vector<Implementation> Bench::candidates_for(const AnyOperation& kind) {
  const CandidateList choices = device_.backend().list_candidates(kind);
  const Chooser& chooser = device_.backend().chooser();
  std::vector<Implementation> ways;
  for (const CandidateList::Entry& entry : choices.list) {
    const bool library = is_from_library(entry.name);
    const std::string name = library ? family_of(entry.name) : entry.name;
    const bool applies = library ? std::ranges::count(chooser.disabled(), name) == 0
                                 : chooser.applies(choices, name);
    if (!applies || std::ranges::count(ways, name, &Implementation::name) > 0) continue;
    ways.push_back({name, [=, this](const AnyOperation& operation) -> Backend::Work {
                      const auto forcing = std::make_shared<Forcing>(
                          device_, operation, library ? fastest_of(name, operation) : name);
                      return [this, operation, forcing] { device_.run(operation); };
                    }});
  }
  return ways.size() > 1 ? ways : std::vector<Implementation>{};
}

void Bench::add_ways(const std::string& name, const AnyOperation& kind, Cost cost, int batch,
                     const std::function<Case(int)>& make) {
  operations_.insert(kind.name);
  const auto as_usual = [this, kind](const AnyOperation& operation) -> Backend::Work {
    if (std::string_view(operation.name) != kind.name)
      throw Error("this makes {}, not {}", operation.name, kind.name);
    // A smaller batch is only checked.
    if (device_.backend().list_candidates(operation).shape ==
        device_.backend().list_candidates(kind).shape)
      tune({&operation, 1});
    return [this, operation] { device_.run(operation); };
  };
  std::vector<Implementation> ways = {{"", as_usual}};
  std::ranges::copy(candidates_for(kind), std::back_inserter(ways));
  std::ranges::copy(peers_for(device_, kind), std::back_inserter(ways));
  for (const Implementation& way : ways)
    add(way.name.empty() ? name : fmt::format("{}/{}", name, way.name), cost,
        [=, this] { return prepare_operation(name, way, cost, batch, make); });
}

}  // namespace parsimony::bench
