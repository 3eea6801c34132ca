// The CUDA back end: one stream, with captured work replayed as a graph.
#include <nvtx3/nvToolsExt.h>

#include "kernels/cuda/context.h"

namespace parsimony {
namespace cuda {
namespace {

// Names an operation's launches in a profiler.
struct ProfilerRange {
  explicit ProfilerRange(const char* name) { nvtxRangePushA(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { nvtxRangePop(); }
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendOptions& options) : context_(options) {}

  std::string kind() const override { return "cuda"; }
  std::string description() const override {
    return context_.name() + (context_.precision() == Precision::tf32 ? ", tf32" : ", fp32") +
           (context_.cudnn() ? ", cuDNN" : "");
  }

  std::size_t available_bytes() const override {
    std::size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "measuring the GPU's memory");
    return free;
  }
  void* allocate(std::size_t bytes) override { return allocate_device(bytes); }
  void release(void* memory) override { release_device(memory); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context_.stream()),
          "copying to or from the GPU");
    synchronize();
  }
  void synchronize() override {
    check(cudaStreamSynchronize(context_.stream()), "waiting for the GPU");
  }

  void run(const Operation& operation) override {
    std::visit(
        [this](const auto& op) {
          const ProfilerRange range(name_of(op));
          cuda::run(context_, op);
        },
        operation);
  }

  Work capture(const Work& work) override {
    cudaStream_t stream = context_.stream();
    cudaGraph_t recorded = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream, &recorded) == cudaSuccess) cudaGraphDestroy(recorded);
      throw;
    }
    check(cudaStreamEndCapture(stream, &recorded), "ending a capture");
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(recorded);

    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiateWithFlags(&instance, graph.get(), 0), "building a graph");
    return [stream, replay = std::shared_ptr<CUgraphExec_st>(instance, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(replay.get(), stream), "launching a graph");
    };
  }

  double time(const Work& work) override {
    const Event start = make_event(), stop = make_event();
    check(cudaEventRecord(start.get(), context_.stream()), "recording an event");
    work();
    check(cudaEventRecord(stop.get(), context_.stream()), "recording an event");
    check(cudaEventSynchronize(stop.get()), "waiting for the GPU");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading an event");
    return milliseconds / 1e3;
  }

  Index launches() const override { return context_.launches(); }
  void* native_stream() const override { return context_.stream(); }
  Context& context() { return context_; }

 private:
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;

  static Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    return Event(event);
  }

  Context context_;
};

}  // namespace

Context& context_of(Backend& backend) { return dynamic_cast<CudaBackend&>(backend).context(); }

}  // namespace cuda

std::unique_ptr<Backend> open_cuda_backend(const BackendOptions& options) {
  return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace parsimony
