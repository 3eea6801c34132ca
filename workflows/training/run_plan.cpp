#include "workflows/training/run_plan.h"

#include <set>

namespace parsimony {
namespace {

KernelPlan from_the_leader(const KernelPlan& plan, Communicator& world) {
  if (world.size() == 1) return plan;
  const std::string text = world.leads() ? plan_to_json(plan) : "";
  auto size = static_cast<double>(text.size());
  world.sum({&size, 1});
  std::vector<double> letters(text.begin(), text.end());
  letters.resize(static_cast<std::size_t>(size));
  world.sum(letters);
  return plan_from_json(std::string(letters.begin(), letters.end())).value();
}

KernelPlan own_plan(const RunFolder& folder, const std::string& identity) {
  KernelPlan plan = stored_plan(folder);
  const auto foreign =
      std::ranges::find_if(plan, [&](const PlannedKernel& one) { return one.device != identity; });
  if (foreign != plan.end())
    note(
        "{} is for another device or other options ({}), so the plan is made again; results may "
        "differ in their last bits",
        folder.plan().string(), foreign->device);
  return plan;
}

}  // namespace

bool tunes(const DeviceSettings& settings, const Device& device) {
  return settings.tune == Tuning::on ||
         (settings.tune == Tuning::automatic && device.backend().kind() == "cuda");
}

KernelPlan stored_plan(const RunFolder& folder) {
  if (!exists(symlink_status(folder.plan()))) return {};
  const std::string text = read_bytes(folder.plan());
  if (std::optional<KernelPlan> plan = plan_from_json(text)) return *plan;
  if (!folder.holds_run() || Json::accept(text))
    throw Error("{} was not written by a run, and would be replaced; move it, or use another --out",
                folder.plan().string());
  note("warning: {} is damaged, so the plan is made again; results may differ in their last bits",
       folder.plan().string());
  return {};
}

KernelPlan tune_as_stage(Device& device, const DeviceSettings& settings,
                         std::span<const AnyOperation> operations, KernelPlan known,
                         const Communicator& world) {
  using Clock = std::chrono::steady_clock;

  Device trials = open_device(settings, world);
  Stage stage("tuning", true);
  const Clock::time_point began = Clock::now();
  int measured = 0;
  const auto progress = [&](int done, int total) {
    measured = total;
    stage.reach(done, total,
                done < total && (done == 0 || 4 * done / total > 4 * (done - 1) / total));
  };
  KernelPlan plan = tune(device, operations,
                         {.known = std::move(known),
                          .trials = &trials,
                          .progress = progress,
                          .warn = [](const std::string& line) { note("warning: {}", line); }});
  const auto from_libraries = std::ranges::count_if(plan, is_from_library, &PlannedKernel::chosen);
  note("plan:   {} choices{}; {} measured now, in {:.1f} s", plan.size(),
       from_libraries > 0 ? fmt::format(", {} of them cuDNN or cuBLAS", from_libraries) : "",
       measured, std::chrono::duration<double>(Clock::now() - began).count());
  return plan;
}

KernelPlan plan_run(Device& device, const Settings& settings, const Network& network,
                    const TrainingOptions& options, const KernelPlan& shared, Communicator& world) {
  KernelPlan plan;
  if (world.leads()) {
    std::vector<AnyOperation> operations;
    // The processes' shares of a batch differ by at most one image.
    for (const int batch :
         std::set{options.batch / world.size(), ceil_div(options.batch, world.size())})
      std::ranges::copy(DryRunStep(settings, network, options, batch).operations,
                        std::back_inserter(operations));
    KernelPlan known = own_plan({settings.output.folder}, plan_identity(device));
    known.insert(known.end(), shared.begin(), shared.end());
    plan = tune_as_stage(device, settings.device, operations, std::move(known), world);
  }
  plan = from_the_leader(plan, world);
  follow(device, plan);
  return plan;
}

}  // namespace parsimony
