// The way from an operation to a kernel: through the gate, or, if no kernel is left, to the CPU.
#include <nvtx3/nvToolsExt.h>

#include "kernels/cuda/context.h"
#include "kernels/gate/cache.h"
#include "kernels/gate/gate.h"
#include "kernels/trials/trial.h"

namespace parsimony::cuda {
namespace {

class BrokenGpu : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Names a candidate's launches in a profiler.
struct ProfilerRange {
  explicit ProfilerRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

void run_offer(const CandidateList& choices, std::size_t position) {
  const ProfilerRange range(choices.operation + " " + choices.list[position].name);
  choices.run(position);
}

void refuse_in_capture(const Context& context) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(context.stream(), &status), "asking about a capture");
  if (status != cudaStreamCaptureStatusNone) throw CopyInCapture();
}

void copy_now(const Context& context, void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context.stream()), "copying");
  check(cudaStreamSynchronize(context.stream()), "waiting for the GPU");
}

void run_on_host(const Context& context, const AnyOperation& operation) {
  refuse_in_capture(context);
  ArrayBlock block(operation.access);
  const auto on_device = [](const Access::Bytes& array) {
    return reinterpret_cast<void*>(array.begin);  // NOLINT(performance-no-int-to-ptr)
  };
  for (const Access::Bytes& array : operation.access.bytes())
    copy_now(context, block.copy_of(array.begin), on_device(array), array.end - array.begin);
  cpu::Context host({});
  operation.reflection
      ->moved(operation, [&](std::uintptr_t address) { return block.copy_of(address); })
      .cpu(host);
  for (const Access::Bytes& array : operation.access.bytes()) {
    if (array.written)
      copy_now(context, on_device(array), block.copy_of(array.begin), array.end - array.begin);
  }
}

// The tuner asks about one operation's candidates in a row, so a checker keeps its last trial.
std::shared_ptr<Trial> trial_of(const Suspect& suspect) {
  static std::pair<std::string, std::shared_ptr<Trial>> last;
  if (last.first == suspect.path()) return last.second;
  last = {};
  auto trial = std::make_shared<Trial>(suspect.operation, suspect.precision);
  trial->compute_expected();
  if (Checker::is_this_process()) last = {suspect.path(), trial};
  return trial;
}

Verdict verdict_on(const Suspect& suspect, double error, double tolerance) {
  if (error <= tolerance) return suspect.right();
  char reason[80];
  std::snprintf(reason, sizeof reason, "its result is off by %.2g of the largest value", error);
  // Some of cuDNN's transforms are right, and only less accurate than we promise.
  return is_from_library(suspect.name()) && error < 0.05 ? suspect.unfit(reason)
                                                         : suspect.wrong(reason);
}

}  // namespace

void Context::open_gate(const BackendOptions& options, const std::string& libraries) {
  if (!options.checked) return;
  say_ = options.say;
  gate_ =
      &Gate::of(name_ + ", " + std::to_string(multiprocessors_) + " multiprocessors, code for " +
                    std::to_string(code_version_) + ", " + driver_version() + libraries,
                say_);
  hear_verdicts();
}

void Context::hear_verdicts() {
  if (gate_) gate_->verdicts().tell(chooser);
}

CandidateList Context::candidates_of(const AnyOperation& operation) {
  if (operation.cuda_candidates) return operation.cuda_candidates(*this);
  return {operation.name, "", {{"general", always}}, [this, run = operation.cuda](std::size_t) {
            run(*this);
          }};
}

void Context::check_here(const Suspect& suspect) {
  refuse_in_capture(*this);
  const std::shared_ptr<Trial> trial = trial_of(suspect);
  const std::span<const std::byte> start = trial->start();
  void* const lent = workspace_.lender ? workspace_.lender(start.size()) : nullptr;
  const Owned<void*, release_device> own(lent ? nullptr : allocate_device(start.size()));
  void* const memory = lent ? lent : own.get();
  copy_now(*this, memory, start.data(), start.size());
  const CandidateList choices = candidates_of(trial->at(memory));
  const std::size_t position = choices.position_of(suspect.name());
  std::vector<std::byte> results(trial->result_bytes());

  gate_->record(suspect.running(), say_);
  try {
    // cuDNN prepares a plan when it is asked whether it has one.
    if (position + 1 != choices.list.size() && choices.list.at(position).fit() == Fit::no)
      throw std::runtime_error("it does not apply to the trial's arrays");
    run_offer(choices, position);
    copy_now(*this, results.data(), memory, results.size());
  } catch (const BrokenGpu&) {
    throw;  // by a kernel that this one runs, which has its verdict
  } catch (const NoGpuMemory&) {
    throw;
  } catch (const std::runtime_error& error) {
    const cudaError_t state = cudaStreamSynchronize(stream_);
    if (state == cudaSuccess) return gate_->record(suspect.unfit(error.what()), say_);
    const Verdict verdict = suspect.wrong(cudaGetErrorString(state));
    gate_->record(verdict, say_);
    throw BrokenGpu(verdict.text + ". This process has lost the GPU; run the same command again");
  }
  gate_->record(
      verdict_on(suspect, trial->error_of(results.data()), trial->tolerance(suspect.name())), say_);
}

bool Context::admits(const AnyOperation& operation, const CandidateList& choices,
                     std::size_t position) {
  if (!gate_ || !operation.reflection) return true;
  const Suspect suspect{operation, choices, position, product_precision()};
  const std::string subject = suspect.right().subject;
  if (gate_->verdicts().is_right(subject) || !operation.reflection->is_movable(operation))
    return true;

  const auto turn = exclude_captures();
  for (hear_verdicts(); chooser.why_dropped(choices, position).empty(); hear_verdicts()) {
    if (gate_->verdicts().is_right(subject)) return true;
    CheckRequest request{.build = kernel_build(),
                         .gpu = gpu_,
                         .precision = precision_,
                         .disabled = chooser.disabled(),
                         .dropped = {},
                         .candidate = suspect.name(),
                         .type = operation.reflection->type,
                         .bytes = operation.reflection->to_bytes(operation)};
    for (const auto& [scope, why] : chooser.dropped()) request.dropped.push_back(scope);
    gate_->check(
        suspect, request, [&] { check_here(suspect); }, say_);
  }
  return false;
}

void Context::submit(const AnyOperation& operation) {
  const CandidateList choices = candidates_of(operation);
  hear_verdicts();
  for (std::size_t i = 0; (i = chooser.choose(choices)) < choices.list.size();) {
    if (admits(operation, choices, i)) return run_offer(choices, i);
  }
  gate_->say_once("warning: no GPU kernel is left for " + choices.operation +
                      (choices.shape.empty() ? "" : " (" + choices.shape + ")") +
                      ", so it runs on the CPU, which is slow",
                  say_);
  run_on_host(*this, operation);
}

int Context::serve_checks(
    const std::function<std::unique_ptr<Context>(const BackendOptions&)>& open) {
  std::unique_ptr<Context> context;
  return Checker::serve([&](const CheckRequest& request) {
    const Reflection* const reflection = Reflection::find(request.type);
    if (!reflection || request.build != kernel_build())
      throw std::runtime_error("it is of another build");
    const BackendOptions options{
        .precision = request.precision, .gpu = request.gpu, .disabled_families = request.disabled};
    if (!context || context->gpu_ != options.gpu || context->precision_ != options.precision) {
      context.reset();
      context = open({.precision = options.precision, .gpu = options.gpu});
    }
    context->chooser = Chooser(options);
    for (const std::string& scope : request.dropped)
      context->gate_->take_over({Verdict::Kind::unfit, scope, "the program has dropped it"});
    const AnyOperation operation = reflection->from_bytes(request.bytes);
    const CandidateList choices = context->candidates_of(operation);
    const std::size_t position = choices.position_of(request.candidate);
    if (position == choices.list.size()) throw std::runtime_error("it lacks that kernel");
    context->check_here({operation, choices, position, context->product_precision()});
  });
}

}  // namespace parsimony::cuda
