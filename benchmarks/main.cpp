#include <benchmark/benchmark.h>
#include <fmt/ranges.h>

#include "apps/command_line.h"
#include "benchmarks/bench.h"
#include "engine/files/atomic_file.h"
#include "workflows/runs/setup.h"

namespace parsimony::bench {
namespace {

struct Arguments {
  Assignments settings;
  std::string data, plan;
  bool list_operations = false, only_checks = false;
  std::vector<std::vector<int>> shapes;
};

void run_benchmarks(const Arguments& arguments, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"parsimony-bench", "--benchmark_counters_tabular=true"});
  std::vector<char*> argv(flags.size());
  std::ranges::transform(flags, argv.begin(), [](std::string& flag) { return flag.data(); });
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
  if (argc > 1) throw UsageError("{} is not a flag (see --help)", argv[1]);
  for (const std::vector<int>& shape : arguments.shapes) {
    if (shape.size() != 3 && shape.size() != 4)
      throw UsageError("--shape takes 3 or 4 numbers, not {}", shape.size());
  }

  const Settings settings = with_assignments({}, arguments.settings);
  check_settings(settings);
  Device device = open_device(settings.device);
  Bench bench(device, settings.device, arguments.only_checks);
  benchmark::AddCustomContext("device", device.backend().description());
  benchmark::AddCustomContext("peak GFLOP/s", fmt::format("{:.0f}", bench.roofline().flops / 1e9));
  benchmark::AddCustomContext("peak GB/s", fmt::format("{:.0f}", bench.roofline().bytes / 1e9));
  for (const std::vector<int>& shape : arguments.shapes) add_custom_clustering(bench, shape);
  if (arguments.shapes.empty()) {
    add_layer_cases(bench);
    add_stream_cases(bench);
    add_transformer_cases(bench);
    add_step_cases(bench, arguments.data);
  }
  if (arguments.list_operations) return fmt::print("{}\n", fmt::join(bench.operations(), "\n"));
  if (benchmark::RunSpecifiedBenchmarks() == 0)
    throw UsageError("no case matches the filter; --benchmark_list_tests names them");
  if (!arguments.plan.empty()) write_atomically(arguments.plan, plan_to_json(bench.plan()));
  if (bench.failed()) throw Error("some cases failed; see their lines above");
}

}  // namespace
}  // namespace parsimony::bench

int main(int argc, char** argv) {
  using namespace parsimony;
  CLI::App app(
      "Checks and times the kernels and whole steps. It also takes Google Benchmark's flags.",
      "parsimony-bench");
  bench::Arguments arguments;
  app.allow_extras();
  add_device_flags(app, arguments.settings);
  for (const char* name : {"conv", "disable", "tune", "kernels"})
    add_flag(app, name, arguments.settings);
  app.add_option("--data", arguments.data, "Images for the steps; else the embedded sample")
      ->type_name("DIR");
  app.add_option("--plan-out", arguments.plan, "Write what tuning measured, as a run's plan.json")
      ->type_name("FILE");
  app.add_flag("--check", arguments.only_checks, "Check each case's result, and time nothing");
  app.add_flag("--list-operations", arguments.list_operations,
               "Name the operations that have cases");
  app.add_option("--shape", arguments.shapes, "Time the clustering of this shape, not the paper's")
      ->type_name("ROWS,DIM,K[,INTERLEAVE]")
      ->delimiter(',')
      ->check(CLI::Range(1, INT_MAX).description(""));
  describe(app, R"(  parsimony-bench --benchmark_list_tests
  parsimony-bench --benchmark_filter=step/cifarnet
  parsimony-bench --shape 1000000,64,256 --benchmark_out=mine.json)");
  return run_command(app, argc, argv, [&] { bench::run_benchmarks(arguments, app.remaining()); });
}
