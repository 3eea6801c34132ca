// The gate and the tuner against kernels that are wrong, slow, or fault.
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "engine/tuning/tuner.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/gate/checker.h"
#include "tests/cases/cases.h"
#include "tests/scratch_folder.h"
#include "tests/support.h"

namespace parsimony {

// y = 2 x, by the general kernel and by two of a family that the rule prefers.
struct Doubling {
  enum class Fault {
    none,
    slow,
    one_value,
    not_a_number,
    unwritten,
    overrun,
    in_tf32,
    refusal,
    bad_address,
    crash,
    hang,
    killed_once,
    killed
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
void reference::run(const Doubling& op) {
  for (Index i = 0; i < op.count; ++i) op.y[i] = 2 * op.x[i];
}
void cpu::run(Context&, const Doubling& op) { reference::run(op); }

namespace cuda {
namespace {

using Fault = Doubling::Fault;
int suspect_runs = 0;  // in this process

void double_after(int milliseconds, Context& context, const Doubling& op) {
  for_each(context, op.count, [=](Index i) {
    if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    op.y[i] = 2 * op.x[i];
  });
}

// It only shortens the checker's limit, so it never returns if there is none.
void hang() {
  itimerval limit{};
  getitimer(ITIMER_PROF, &limit);
  if (limit.it_value.tv_sec > 0) limit.it_value = {0, 1000};
  setitimer(ITIMER_PROF, &limit, nullptr);
  for (;;) getitimer(ITIMER_PROF, &limit);
}

void suspect(Context& context, const Doubling& op) {
  ++suspect_runs;
  if (op.fault == Fault::refusal) throw std::runtime_error("too many resources requested");
  if (op.fault == Fault::crash) std::abort();
  if (op.fault == Fault::hang) hang();
  if (op.fault == Fault::killed ||
      (op.fault == Fault::killed_once && create_directories(user_cache() / "killed")))
    raise(SIGKILL);
  if (op.fault == Fault::bad_address) simt::settings.faulted = true;
  if (op.fault == Fault::slow) return double_after(90, context, op);
  const Index last = op.count - 1;
  for_each(context, op.count, [=](Index i) {
    const float x = op.fault == Fault::in_tf32 ? __uint_as_float(to_tf32(op.x[i])) : op.x[i];
    if (i < last || op.fault != Fault::unwritten) op.y[i] = 2 * x;
    if (i == last && op.fault == Fault::one_value) op.y[i] += 0.001F;
    if (i == last && op.fault == Fault::not_a_number) op.y[i] = NAN;
    if (i == last && op.fault == Fault::overrun) op.y[i + 1] = 1;
  });
}

// A machine that has never run a kernel.
struct FirstRun {
  std::optional<ScratchFolder> cache;
  std::string said, cache_before = environment("XDG_CACHE_HOME");
  std::vector<std::string> command = checker_command();
  simt::Settings settings = simt::settings;
  BackendOptions options{.precision = Precision::fp32,
                         .say = [this](const std::string& line) { said += line + '\n'; }};

  FirstRun() { setenv("XDG_CACHE_HOME", cache.emplace().path.c_str(), 1); }
  FirstRun(const FirstRun&) = delete;
  FirstRun& operator=(const FirstRun&) = delete;
  ~FirstRun() {
    setenv("XDG_CACHE_HOME", cache_before.c_str(), 1);
    checker_command() = command;
    simt::settings = settings;
  }

  // A process keeps its gate for each cache, so the same files under a new name are a new start.
  void start_again() {
    const std::filesystem::path link = cache->path / std::to_string(std::random_device{}());
    create_directory_symlink(cache->path, link);
    setenv("XDG_CACHE_HOME", link.c_str(), 1);
    said.clear();
  }

  // The candidate that has given the right result.
  std::string doubled_by(Fault fault, Index count = 1000) {
    Device device(DeviceChoice::cuda, options);
    const Buffer<float> x(device, std::vector<float>(count, 3)), y(device, count);
    const auto operation = AnyOperation::of(Doubling{fault, count, x.data(), y.data()});
    device.run(operation);
    CHECK(y.download() == std::vector<float>(count, 6));
    return chosen_for(device, operation);
  }

  KernelPlan tuned(const std::vector<Doubling>& all) {
    Device device(DeviceChoice::cuda, options);
    const Buffer<float> x(device, 1000), y(device, 1000);
    std::vector<AnyOperation> operations;
    operations.reserve(all.size());
    for (const Doubling& op : all)
      operations.push_back(AnyOperation::of(Doubling{op.fault, op.count, x.data(), y.data()}));
    return tune(device, operations, {.warn = options.say});
  }
};

}  // namespace

Candidates<Doubling> candidates(const Context&, const Doubling&) {
  return {{"suspect-first", always, suspect},
          {"suspect-second", always, std::bind_front(double_after, 120)},
          {"plain", always, std::bind_front(double_after, 60)},
          {"general", always, std::bind_front(double_after, 30)}};
}

void run(Context& context, const Doubling& op) { run_chosen(context, op); }

TEST_CASE_METHOD(FirstRun, "a kernel is checked once at each shape, and aloud", "[emulator]") {
  CHECK(doubled_by(Fault::none) == "suspect-first");
  CHECK_THAT(said, Catch::Contains("checking: Doubling suspect") && !Catch::Contains("warning"));
  start_again();
  CHECK(doubled_by(Fault::none) == "suspect-first");
  CHECK(said == "");
  CHECK(doubled_by(Fault::one_value, 999) == "plain");
}

TEST_CASE_METHOD(FirstRun, "a bad kernel never runs in the program, and takes its family with it",
                 "[emulator]") {
  const Fault fault =
      GENERATE(Fault::one_value, Fault::not_a_number, Fault::unwritten, Fault::overrun,
               Fault::in_tf32, Fault::bad_address, Fault::crash, Fault::hang);
  CAPTURE(fault);
  const int runs = suspect_runs;
  for (int start = 0; start < 2; ++start, start_again()) {
    CHECK(doubled_by(fault) == "plain");
    CHECK(doubled_by(Fault::none, 7) == "plain");
    for (const char* part :
         {"warning: the kernel Doubling suspect-first (1000)", "emulated GPU", kernel_build()})
      CHECK_THAT(said, Catch::Contains(part));
    CHECK((said.find("checking") == std::string::npos) == (start == 1));
  }
  CHECK(suspect_runs == runs);
}

TEST_CASE_METHOD(FirstRun, "a kernel that refuses a shape is left out only there", "[emulator]") {
  CHECK(doubled_by(Fault::refusal) == "suspect-second");
  CHECK_THAT(said, Catch::Contains("too many resources"));
  CHECK(doubled_by(Fault::none, 7) == "suspect-first");
}

TEST_CASE_METHOD(FirstRun, "a kill from outside blames no kernel", "[emulator]") {
  CHECK_ERROR(doubled_by(Fault::killed), "no kernel is blamed");
  start_again();
  CHECK(doubled_by(Fault::killed_once) == "suspect-first");
  CHECK(exists(user_cache() / "killed"));
  CHECK_THAT(said, !Catch::Contains("warning"));
}

TEST_CASE_METHOD(FirstRun, "without a second process the program checks for itself", "[emulator]") {
  checker_command() =
      GENERATE(std::vector<std::string>{}, std::vector<std::string>{"/no/such/file"},
               std::vector<std::string>{"/bin/false"}, std::vector<std::string>{"/bin/true"});
  SECTION("a wrong kernel") {
    CHECK(doubled_by(Fault::one_value) == "plain");
    CHECK_THAT(said, Catch::Contains("in this process"));
  }
  SECTION("one that faults") {
    CHECK_ERROR(doubled_by(Fault::bad_address), "run the same command again");
    simt::settings.faulted = false;
    start_again();
    CHECK(doubled_by(Fault::bad_address) == "plain");
  }
}

TEST_CASE_METHOD(FirstRun, "a damaged or unwritable file of verdicts costs only time",
                 "[emulator]") {
  doubled_by(Fault::none);
  const std::filesystem::path file =
      *std::filesystem::directory_iterator(user_cache() / "verdicts");
  resize_file(file, file_size(file) - 9);
  start_again();
  CHECK(doubled_by(Fault::one_value) == "plain");
  remove_all(file.parent_path());
  std::ofstream(file.parent_path()) << "a file where the folder should be";
  start_again();
  CHECK(doubled_by(Fault::none) == "suspect-first");
  CHECK_THAT(said, Catch::Contains("cannot write"));
}

TEST_CASE_METHOD(FirstRun, "with no kernel left the CPU runs each operation on the GPU's arrays",
                 "[emulator]") {
  checker_command() = {};
  simt::settings.plant = simt::Plant::idle;
  options.own_kernels = true;
  Device device(DeviceChoice::cuda, options), oracle(open_reference_backend());
  for (const Case& make :
       {cases::conv_added_gradient({2, 6, 6, 4, 7, 3}), cases::copy_runs(5, 7), cases::draw_row(50),
        cases::pool_backward({2, 8, 8, 4, Pooling::max, 3, 2}, Rows{128, 4}),
        cases::gather(3, 5, 6, {true, 1}), cases::seed_centers({30, 4}, {true, false, true}),
        cases::finish_step(3)}) {
    Operands actual(device, 1), expected(oracle);
    const AnyOperation operation = make(actual);
    device.run(operation);
    oracle.run(make(expected));
    CAPTURE(operation.name);
    CHECK(chosen_for(device, operation) == "cpu");
    CHECK(actual.difference_from(expected, tolerance_of(Precision::fp32)) == "");
    CHECK_THROWS_AS(device.capture([&] { device.run(operation); }), CopyInCapture);
  }
}

TEST_CASE_METHOD(FirstRun, "the tuner takes the fastest of the right candidates", "[emulator]") {
  const KernelPlan plan = tuned({{Fault::none, 1000}, {Fault::slow, 999}});
  CHECK(plan.at(0).chosen == "suspect-first");
  CHECK(plan.at(1).chosen == "general");
  CHECK(plan.at(1).microseconds.at("suspect-first") >= 90e3);
  CHECK_THAT(said, !Catch::Contains("warning"));
}

TEST_CASE_METHOD(FirstRun, "a family that fails at a later shape leaves the whole plan",
                 "[emulator]") {
  const KernelPlan plan =
      tuned({{Fault::none, 1000}, {GENERATE(Fault::one_value, Fault::bad_address), 999}});
  for (const PlannedKernel& one : plan) {
    CHECK(one.chosen == "general");
    CHECK(one.microseconds.size() == 2);
  }
  CHECK(plan.at(1).dropped.size() == 2);
  CHECK(said.find("warning") == said.rfind("warning"));

  remove_all(user_cache() / "verdicts");
  start_again();
  CHECK(tuned({{Fault::none, 999}}).at(0).chosen == "suspect-first");
}

TEST_CASE("time in cuBLAS is counted, and own kernels need none", "[emulator]") {
  Device any = unchecked_gpu({.precision = Precision::fp32}),
         own = unchecked_gpu({.precision = Precision::fp32, .own_kernels = true});
  Operands operands(any);
  const std::vector operations{cases::matmul({9, 9, 9})(operands)};
  CHECK(seconds_in_libraries(any, operations, {}) > 0);
  CHECK(seconds_in_libraries(own, operations, {}) == 0);
  const KernelPlan plan{
      {"Matmul", "9x9 by 9x9", "cublas", {{"cublas", 250}}, {}, plan_identity(any)}};
  CHECK(seconds_in_libraries(any, operations, plan) == Approx(250e-6));
}

}  // namespace cuda
}  // namespace parsimony
