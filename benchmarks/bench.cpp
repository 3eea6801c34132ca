#include "benchmarks/bench.h"

#include <benchmark/benchmark.h>

#include <algorithm>

#include "engine/error.h"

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
      std::vector<double> seconds;
      while (state.KeepRunning())
        state.SetIterationTime(seconds.emplace_back(seconds_of(prepared_.work, cold)));
      report(state, seconds, cost, roofline_);
      state.counters["launches"] = static_cast<double>(prepared_.launches);
      state.SetLabel(prepared_.label);
    } catch (const std::exception& error) {
      failed_ = true;
      state.SkipWithError(error.what());
    }
  };
  for (const bool cold : {false, true}) {
    if (cold && !on_gpu()) continue;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers
    benchmark::RegisterBenchmark((name + (cold ? "/cold" : "")).c_str(), measure, cold)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }
}

// The GPU is checked against the CPU's kernels. The CPU is checked against the reference, which is
// so slow that a large layer gets a smaller batch.
Bench::Prepared Bench::prepare_operation(const std::string& name,
                                         const Implementation& implementation, Cost cost, int batch,
                                         const std::function<Case(int)>& make) {
  const int checked =
      on_gpu() ? batch : static_cast<int>(std::clamp<double>(batch * 1.5e9 / cost.flops, 1, batch));
  auto operands = std::make_shared<Operands>(device_);
  Operation operation = make(checked)(*operands);
  const Index launches = device_.backend().launches();
  implementation.run(operation);
  const Index launched = device_.backend().launches() - launches;

  if (!expected_ || expected_->name != name) {
    expected_.reset();
    expected_ =
        std::make_unique<Expected>(name, on_gpu() ? open_cpu_backend() : open_reference_backend());
    expected_->oracle.run(make(checked)(expected_->operands));
  }
  if (const std::string difference = operands->difference_from(expected_->operands, tolerance());
      !difference.empty())
    throw Error("wrong result: {}", difference);

  if (checked < batch) {
    operands = std::make_shared<Operands>(device_);
    operation = make(batch)(*operands);
    implementation.run(operation);
  }
  return {[operands, operation, run = implementation.run] { run(operation); }, launched,
          checked < batch ? fmt::format("checked at batch {}", checked) : ""};
}

void Bench::add_operation(const std::string& name, const Operation& kind, Cost cost, int batch,
                          const std::function<Case(int)>& make) {
  std::vector<Implementation> ways = peers_for(device_, kind);
  ways.insert(ways.begin(), {"", [this](const Operation& operation) { device_.run(operation); }});
  for (const Implementation& way : ways)
    add(way.name.empty() ? name : fmt::format("{}/{}", name, way.name), cost,
        [=, this] { return prepare_operation(name, way, cost, batch, make); });
}

}  // namespace parsimony::bench
