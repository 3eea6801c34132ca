// The part of a context that needs only CUDA's runtime, which is all that another framework's
// stream and memory leave to do.
#include <map>
#include <stdexcept>

#include "kernels/cuda/context.h"

namespace parsimony::cuda {

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or a later library call would find it and fail too
  const std::string message = std::string(what) + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw NoGpuMemory(message);
  throw std::runtime_error(message);
}

std::unique_lock<std::recursive_mutex> exclude_captures() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

void* allocate_device(std::size_t bytes) {
  const auto turn = exclude_captures();
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes),
        ("allocating " + std::to_string(bytes >> 20) + " MiB on the GPU").c_str());
  return memory;
}

void release_device(void* memory) {
  const auto turn = exclude_captures();
  cudaFree(memory);
}

void allow_shared_memory(const void* kernel, std::size_t bytes) {
  // Static and dynamic shared memory may pass 48 KiB together only on request.
  if (bytes <= 32 << 10) return;
  static std::mutex mutex;
  static std::map<std::pair<int, const void*>, std::size_t> allowed;
  int gpu = 0;
  check(cudaGetDevice(&gpu), "asking for the GPU");
  const std::scoped_lock lock(mutex);
  std::size_t& limit = allowed[{gpu, kernel}];
  if (bytes <= limit) return;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(bytes)),
        "asking for shared memory");
  limit = bytes;
}

__global__ void version_probe_kernel() {}

void Context::select_gpu(int gpu) {
  static std::map<int, cudaDeviceProp> known;  // for a borrowed context, since asking is slow
  const auto turn = exclude_captures();
  if (cudaDeviceProp asked{}; !constants_ || !known.contains(gpu)) {
    check(cudaGetDeviceProperties(&asked, gpu), "reading the GPU's properties");
    known[gpu] = asked;
  }
  const cudaDeviceProp& properties = known[gpu];
  name_ = properties.name;
  multiprocessors_ = properties.multiProcessorCount;
  shared_floats_ = static_cast<int>(
      std::min<std::size_t>(properties.sharedMemPerBlockOptin, 99 << 10) / sizeof(float));
  capability_ = 10 * properties.major + properties.minor;
  if (capability_ < 75)
    throw std::runtime_error(name_ + " is too old; compute capability 7.5 is the least");
  check(cudaSetDevice(gpu_ = gpu), "selecting the GPU");
  // A card may have been given an older card's PTX, in which the newer kernels are only traps.
  cudaFuncAttributes code{};
  check(cudaFuncGetAttributes(&code, version_probe_kernel),
        ("looking for this build's code for " + name_).c_str());
  code_version_ = code.ptxVersion;
}

Context::Context(const BackendOptions& options, cudaStream_t stream,
                 std::function<void*(std::size_t)> lender)
    : chooser(options),
      precision_(std::min(options.precision, Precision::tf32)),
      disabled_(options.disabled),
      stream_(stream),
      constants_(static_cast<Constants*>(lender(sizeof(Constants)))) {
  select_gpu(options.gpu);
  if (capability_ != 90 || code_version_ != 90) disabled_.set(static_cast<int>(FastPath::wgmma));
  workspace_.lender = std::move(lender);
  check(cudaMemsetAsync(constants_, 0, sizeof(Constants), stream), "clearing the counters");
  open_gate(options, "");
}

std::string Context::driver_version() const {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "asking for the driver's version");
  return "driver " + std::to_string(driver);
}

unsigned* Context::next_counter() {
  unsigned* const counter = constants()->counters + counters_given_;
  counters_given_ = (counters_given_ + 1) % Constants::counter_count;
  if (claim) claim(Access().writes(counter));
  return counter;
}

}  // namespace parsimony::cuda
