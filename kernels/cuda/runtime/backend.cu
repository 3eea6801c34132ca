// The CUDA back end: one stream, with captured work replayed as a graph.
#include <optional>

#include "kernels/cuda/runtime/branching_capture.h"
#include "kernels/cuda/runtime/timing.h"

namespace parsimony {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendOptions& options)
      : context_(options), in_bf16_(options.precision == Precision::bf16) {}

  std::string kind() const override { return "cuda"; }
  std::string description() const override {
    return context_.name() +
           std::array{", fp32", ", tf32", ", bf16"}[static_cast<int>(precision())] +
           (context_.cudnn() ? ", cuDNN" : "");
  }
  std::string identity() const override {
    return description() + ", " + std::to_string(context_.multiprocessors()) +
           " multiprocessors, " + context_.driver_version() + ", " + context_.library_versions();
  }
  Precision precision() const override {
    return in_bf16_ ? Precision::bf16 : context_.product_precision();
  }

  std::size_t available_bytes() const override {
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "measuring the GPU's memory");
    return free;
  }
  void* allocate(std::size_t bytes) override {
    if (capturing_)
      throw std::runtime_error("captured work needs memory that its first run did not");
    return allocate_device(bytes);
  }
  void* allocate_spare(std::size_t bytes) override {
    return branching_ ? branching_->allocate_spare(bytes) : nullptr;
  }
  std::size_t spare_limit() const override {
    return context_.may_use(FastPath::branches) ? std::size_t{512} << 20 : 0;
  }
  void release(void* memory) override { release_device(memory); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    if (capturing_) throw CopyInCapture();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context_.stream()),
          "copying to or from the GPU");
    synchronize();
  }
  void synchronize() override {
    check(cudaStreamSynchronize(context_.stream()), "waiting for the GPU");
  }

  void submit(const AnyOperation& operation) override {
    if (!operation.cuda) {
      throw std::runtime_error(std::string(operation.name) +
                               " has no CUDA kernel; give it one, or run on the CPU");
    }
    // An operation with candidates comes to the gate through run_chosen.
    const auto run = [&] {
      operation.cuda_candidates ? operation.cuda(context_) : context_.submit(operation);
    };
    branching_ ? branching_->add(operation.access, run) : run();
  }

  CandidateList list_candidates(const AnyOperation& operation) override {
    return context_.candidates_of(operation);
  }
  void check_candidate(const AnyOperation& operation, const std::string& candidate) override {
    const CandidateList all = list_candidates(operation);
    if (chooser().applies(all, candidate))
      context_.admits(operation, all, all.position_of(candidate));
  }
  Chooser& chooser() override {
    context_.hear_verdicts();
    return context_.chooser;
  }

  Work capture(const Work& work) override {
    const auto turn = exclude_captures();
    cudaStream_t stream = context_.stream();
    // Relaxed, so that it may allocate spare memory.
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "starting a capture");
    capturing_ = true;
    if (spare_limit() > 0) branching_.emplace(context_, spare_limit());
    const auto scratch = branching_ ? branching_->scratch() : nullptr;
    cudaGraph_t recorded = nullptr;
    const auto end_capture = [&] {
      capturing_ = false;
      branching_.reset();
      return cudaStreamEndCapture(stream, &recorded);
    };
    try {
      work();
    } catch (...) {
      if (end_capture() == cudaSuccess) cudaGraphDestroy(recorded);
      throw;
    }
    check(end_capture(), "ending a capture");
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(recorded);

    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiateWithFlags(&instance, graph.get(),
                                        scratch ? cudaGraphInstantiateFlagUseNodePriority : 0),
          "building a graph");
    return [stream, scratch,
            replay = std::shared_ptr<CUgraphExec_st>(instance, Destroyer<cudaGraphExecDestroy>{})] {
      check(cudaGraphLaunch(replay.get(), stream), "launching a graph");
    };
  }

  double time(const Work& work) override { return seconds_on(context_.stream(), work); }
  Index launches() const override { return context_.launches(); }
  std::uint32_t gpu_identity() const override {
    int gpu = 0;
    cudaDeviceProp properties{};
    check(cudaGetDevice(&gpu), "asking for the GPU");
    check(cudaGetDeviceProperties(&properties, gpu), "reading the GPU's properties");
    return std::hash<std::string_view>{}({properties.uuid.bytes, sizeof properties.uuid}) | 1;
  }
  void* native_stream() const override { return context_.stream(); }
  Context& context() { return context_; }

 private:
  Context context_;
  bool in_bf16_;
  bool capturing_ = false;
  std::optional<BranchingCapture> branching_;
};

}  // namespace

Context& context_of(Backend& backend) { return dynamic_cast<CudaBackend&>(backend).context(); }

}  // namespace cuda

std::unique_ptr<Backend> open_cuda_backend(const BackendOptions& options) {
  return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace parsimony
