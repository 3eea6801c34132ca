// CUDA's runtime on the emulator, with its limits on launches and its rules for capture.
#include <cuda_runtime.h>

#include <array>
#include <chrono>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names
struct CUstream_st {};
struct CUevent_st {
  std::chrono::steady_clock::time_point time;
};
struct CUgraphNode_st {
  std::function<void()> work;
  std::vector<cudaGraphNode_t> after;
};
struct CUgraph_st {
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
  std::vector<cudaGraphNode_t> pending;  // what the next node follows
  bool relaxed = false, invalidated = false;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

constexpr std::size_t default_shared_bytes = 48 << 10;

// The least that a card of each kind offers.
std::size_t most_shared_bytes() {
  const int capability = simt::settings.capability;
  return std::size_t{capability >= 90 ? 227U : capability >= 80 ? 99U : 64U} << 10;
}

// Each of the host's threads has its own capture, and they take turns at the rest.
thread_local std::unique_ptr<CUgraph_st> capture;
std::recursive_mutex turn;
std::map<const void*, std::size_t> allowed_shared_bytes;

// Any node whose edges allow it may run next.
void replay(const CUgraph_st& graph) {
  std::vector<cudaGraphNode_t> left;
  for (const auto& node : graph.nodes) left.push_back(node.get());
  std::set<cudaGraphNode_t> done;
  while (!left.empty()) {
    for (const std::size_t i : simt::turns(left.size())) {
      if (!std::ranges::all_of(left[i]->after, [&](auto node) { return done.contains(node); }))
        continue;
      left[i]->work();
      done.insert(left[i]);
      left.erase(left.begin() + static_cast<std::ptrdiff_t>(i));
      break;
    }
  }
}

cudaError_t unless_capturing() {
  if (!capture) return cudaSuccess;
  capture->invalidated = true;
  return cudaErrorStreamCaptureUnsupported;
}

template <class T>
cudaError_t give(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* handle) {
  delete handle;
  return cudaSuccess;
}

}  // namespace

namespace simt {

bool capturing() { return capture != nullptr; }

static void enqueue_unspoilt(const std::function<void()>& work) {
  if (capture) {
    capture->nodes.push_back(
        std::make_shared<CUgraphNode_st>(CUgraphNode_st{work, capture->pending}));
    capture->pending = {capture->nodes.back().get()};
    return;
  }
  const std::scoped_lock lock(turn);
  if (settings.dry_run || settings.faulted) return;
  const Access access;
  work();
}

void enqueue(const std::function<void()>& work) {
  const bool is_victim = !ranges.empty() && ranges.back().starts_with(settings.victim);
  enqueue_unspoilt([work, plant = is_victim ? settings.plant : Plant::nothing] {
    if (plant == Plant::fault) settings.faulted = true;
    if (plant == Plant::crash) fail("a planted crash");
    if (plant == Plant::wrong) spoil_result_of(work);
    if (plant == Plant::nothing) work();
  });
}

cudaError_t allow_shared_memory(const void* kernel, std::size_t bytes) {
  const std::scoped_lock lock(turn);
  return bytes > most_shared_bytes() ? cudaErrorInvalidValue
                                     : give(&allowed_shared_bytes[kernel], bytes);
}

// As if each thread had 128 registers.
int resident_blocks(int threads, std::size_t shared_bytes) {
  return static_cast<int>(std::min<std::size_t>(
      512 / threads, most_shared_bytes() / std::max<std::size_t>(shared_bytes, 1)));
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   const std::function<void()>& call) {
  const std::scoped_lock lock(turn);
  const Launch launch{config.gridDim, config.blockDim, config.dynamicSmemBytes};
  if (!config.stream) fail("a launch on the default stream, which no graph would record");
  if (launch.blocks.count() == 0 || launch.blocks.x > INT32_MAX ||
      std::max(launch.blocks.y, launch.blocks.z) > 65535 || launch.threads.count() == 0 ||
      launch.threads.count() > 1024)
    return cudaErrorInvalidConfiguration;
  const auto fits = [kernel, bytes = launch.shared_bytes] {
    return bytes <=
           std::min(allowed_shared_bytes.try_emplace(kernel, default_shared_bytes).first->second,
                    most_shared_bytes());
  };
  if (!fits()) return cudaErrorInvalidValue;
  if (settings.dry_run) settings.dry_run->push_back(launch);
  enqueue([launch, call, fits] {
    if (!fits()) fail("a kernel's shared-memory limit was lowered after its launch was captured");
    run_grid(launch, call);
  });
  return cudaSuccess;
}

}  // namespace simt

const char* cudaGetErrorString(cudaError_t error) {
  return std::array{"no error",
                    "invalid argument",
                    "out of memory",
                    "invalid configuration argument",
                    "operation not permitted when stream is capturing",
                    "operation failed due to a previous error during capture",
                    "an illegal memory access was encountered"}[error];
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return give(properties,
              {"emulated GPU", simt::settings.capability / 10, simt::settings.capability % 10,
               simt::settings.multiprocessors, most_shared_bytes()});
}
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }
cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  *lowest = 0;
  return give(highest, -5);
}
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return give(free, *total = std::size_t{8} << 30);
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (capture && !capture->relaxed) return unless_capturing();
  const std::scoped_lock lock(turn);
  *memory = simt::allocate(bytes);
  return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) {
  if (capture) return unless_capturing();
  const std::scoped_lock lock(turn);
  if (memory && !simt::release(memory)) simt::fail("cudaFree of memory that is not allocated");
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int byte, std::size_t bytes, cudaStream_t) {
  simt::enqueue_unspoilt([=] { std::memset(memory, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  if (capture) return unless_capturing();  // the engine's host memory is pageable and short-lived
  simt::enqueue_unspoilt([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return give(stream, new CUstream_st);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return simt::settings.faulted ? cudaErrorIllegalAddress : unless_capturing();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode mode) {
  if (capture) return unless_capturing();
  capture = std::make_unique<CUgraph_st>();
  capture->relaxed = mode == cudaStreamCaptureModeRelaxed;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return give(status, capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t, cudaStreamCaptureStatus* status,
                                     unsigned long long*, cudaGraph_t*,
                                     const cudaGraphNode_t** nodes, std::size_t* count) {
  *status = cudaStreamCaptureStatusActive;
  *nodes = capture->pending.data();
  return give(count, capture->pending.size());
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t, cudaGraphNode_t* nodes,
                                                std::size_t count, unsigned) {
  capture->pending.assign(nodes, nodes + count);
  return std::set(nodes, nodes + count).size() == count ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  std::unique_ptr<CUgraph_st> finished = std::move(capture);
  return finished->invalidated ? cudaErrorStreamCaptureInvalidated
                               : give(graph, finished.release());
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph,
                                          unsigned long long) {
  return give(instance, new CUgraphExec_st{*graph});
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return destroy(instance); }

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t) {
  simt::enqueue_unspoilt([instance] { replay(*instance); });
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new CUevent_st); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return give(&event->time, std::chrono::steady_clock::now());
}
cudaError_t cudaEventSynchronize(cudaEvent_t) { return unless_capturing(); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(stop->time - start->time).count());
}
// NOLINTEND(readability-identifier-naming)
