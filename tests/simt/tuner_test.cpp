// The tuner against candidates that are wrong, slow, or crash.
#include "engine/tuning/tuner.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "kernels/cuda/launch.cuh"
#include "kernels/trials/trial.h"
#include "tests/scratch_folder.h"
#include "tests/support.h"

namespace parsimony {

// y = 2 x, by the general kernel and by a suspect that the rule prefers.
struct Doubling {
  enum class Fault {
    none,
    slow,
    one_value,
    not_a_number,
    unwritten,
    overrun,
    error,
    crash,
    broken_device
  };

  Fault fault;
  Index count = 1000;
  const float* x = nullptr;
  float* y = nullptr;

  Access access() const { return Access().reads(x, count).writes(y, count); }
};
PARSIMONY_KERNELS(Doubling)
PARSIMONY_CANDIDATES(Doubling, cuda, ;)

std::string shape_of(const Doubling& op) { return std::to_string(op.count); }
Doubling on_trial(Trial& trial, const Doubling& op) {
  return {op.fault, op.count, trial.input(op.count), trial.output(op.count)};
}

void reference::run(const Doubling&) { throw std::logic_error("only for the emulator"); }
void cpu::run(Context&, const Doubling& op) { reference::run(op); }

namespace cuda {
namespace {

using Fault = Doubling::Fault;
int suspect_runs = 0;

void double_after(int milliseconds, Context& context, const Doubling& op) {
  for_each(context, op.count, [=](Index i) {
    if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    op.y[i] = 2 * op.x[i];
  });
}

void suspect(Context& context, const Doubling& op) {
  ++suspect_runs;
  if (op.fault == Fault::error) throw std::runtime_error("too many resources requested");
  if (op.fault == Fault::crash) return for_each(context, 1, [](Index) { raise(SIGKILL); });
  if (op.fault == Fault::broken_device) simt::settings.faulted = true;
  if (op.fault == Fault::slow) return double_after(90, context, op);
  const Index last = op.count - 1;
  for_each(context, op.count, [=](Index i) {
    if (i < last || op.fault != Fault::unwritten) op.y[i] = 2 * op.x[i];
    if (i == last && op.fault == Fault::one_value) op.y[i] += 0.1F;
    if (i == last && op.fault == Fault::not_a_number) op.y[i] = NAN;
    if (i == last && op.fault == Fault::overrun) op.y[i + 1] = 1;
  });
}

struct Tuning {
  ScratchFolder cache;
  std::vector<std::string> warnings;

  PlannedKernel operator()(Fault fault) {
    Device device(DeviceChoice::cuda);
    const std::vector operations{AnyOperation::of(Doubling{fault})};
    const auto warn = [&](const std::string& line) { warnings.push_back(line); };
    const KernelPlan plan = tune(device, operations, {.cache = cache.path, .warn = warn});
    REQUIRE(plan.size() == 1);
    CHECK(chosen_for(device, operations[0]) == plan[0].chosen);
    return plan[0];
  }
};

}  // namespace

Candidates<Doubling> candidates(const Context&, const Doubling&) {
  return {{"suspect", always, suspect}, {"general", always, std::bind_front(double_after, 30)}};
}

void run(Context& context, const Doubling& op) { run_chosen(context, op); }

TEST_CASE("the faster of two right candidates is taken", "[emulator]") {
  Tuning fast, slow;
  CHECK(fast(Fault::none).chosen == "suspect");
  const PlannedKernel planned = slow(Fault::slow);
  CHECK(planned.chosen == "general");
  CHECK(planned.microseconds.at("suspect") >= 90e3);
  CHECK(planned.dropped.empty());
  CHECK(fast.warnings.size() + slow.warnings.size() == 0);
}

TEST_CASE("a wrong candidate is dropped with a warning, however fast it is", "[emulator]") {
  const Fault fault = GENERATE(Fault::one_value, Fault::not_a_number, Fault::unwritten,
                               Fault::overrun, Fault::error);
  Tuning tuning;
  const PlannedKernel planned = tuning(fault);
  CHECK(planned.chosen == "general");
  CHECK(planned.dropped.contains("suspect"));
  CHECK_FALSE(planned.microseconds.contains("suspect"));

  const int runs = suspect_runs;
  CHECK(tuning(fault).dropped == planned.dropped);
  CHECK(suspect_runs == runs);
  REQUIRE(tuning.warnings.size() == 2);
  for (const char* part : {"suspect", "Doubling 1000", "emulated GPU", kernel_build()})
    CHECK_THAT(tuning.warnings[1], Catch::Contains(part));
}

TEST_CASE("a candidate that ends the process is skipped at the next start", "[emulator]") {
  Tuning tuning;
  const pid_t child = fork();
  if (child == 0) {
    tuning(Fault::crash);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  REQUIRE(WIFSIGNALED(status));
  const PlannedKernel planned = tuning(Fault::crash);
  CHECK(planned.chosen == "general");
  CHECK(planned.dropped.at("suspect") == "the process ended while it ran");
}

TEST_CASE("a candidate that breaks the device is named, and then skipped", "[emulator]") {
  Tuning tuning;
  CHECK_ERROR(tuning(Fault::broken_device), "the kernel suspect broke the device");
  simt::settings.faulted = false;
  CHECK(tuning(Fault::broken_device).dropped.contains("suspect"));
  CHECK_FALSE(simt::settings.faulted);
}

TEST_CASE("a candidate that another process is trying has not crashed", "[emulator]") {
  Tuning tuning;
  const Device device(DeviceChoice::cuda);
  const PlanCache others(tuning.cache.path, plan_identity(device));
  const PlanCache::Attempt attempt =
      others.attempt(device.backend().offers(AnyOperation::of(Doubling{})), "suspect");
  CHECK(tuning(Fault::none).chosen == "suspect");
}

TEST_CASE("time in cuBLAS is counted, and own kernels need none", "[emulator]") {
  const std::vector operations{AnyOperation::of(Matmul{.rows = 9, .columns = 9, .depth = 9})};
  Device any(DeviceChoice::cuda, {.precision = Precision::fp32}),
      own(DeviceChoice::cuda, {.precision = Precision::fp32, .own_kernels = true});
  CHECK(seconds_in_libraries(any, operations, {}) > 0);
  CHECK(seconds_in_libraries(own, operations, {}) == 0);
  const KernelPlan plan{
      {"Matmul", "9x9 by 9x9", "cublas", {{"cublas", 250}}, {}, plan_identity(any)}};
  CHECK(seconds_in_libraries(any, operations, plan) == Approx(250e-6));
}

}  // namespace cuda
}  // namespace parsimony
