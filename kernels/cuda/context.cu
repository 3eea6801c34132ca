#include <stdexcept>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/wgmma_ptx.cuh"

namespace parsimony::cuda {
namespace {

// A Hopper card may have been given code for another architecture, so the code itself is asked.
__global__ void wgmma_probe_kernel(int* answer) { *answer = compiled_with_wgmma() ? 1 : 0; }

// This is also where a build that has no code for the card fails.
bool runs_wgmma(Context& context) {
  const Scratch<int> on_device(context.workspace(), 1);
  launch(context, wgmma_probe_kernel, {dim3(1), warp_size}, on_device.data());
  int answer = 0;
  check(cudaMemcpyAsync(&answer, on_device.data(), sizeof answer, cudaMemcpyDefault,
                        context.stream()),
        "copying from the GPU");
  check(cudaStreamSynchronize(context.stream()), "running a first kernel");
  return answer != 0;
}

}  // namespace

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or a later library call would find it and fail too
  throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cublasGetStatusString(status));
}

void* allocate_device(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes),
        ("allocating " + std::to_string(bytes >> 20) + " MiB on the GPU").c_str());
  return memory;
}

void release_device(void* memory) { cudaFree(memory); }

Context::Context(const BackendOptions& options)
    : precision_(options.precision), disabled_(options.disabled) {
  open_gpu(options.gpu);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);

  static constexpr Constants initial;
  constants_.reset(static_cast<Constants*>(allocate_device(sizeof initial)));
  check(cudaMemcpyAsync(constants(), &initial, sizeof initial, cudaMemcpyDefault, stream),
        "copying to the GPU");
  if (!runs_wgmma(*this)) disabled_.set(static_cast<int>(FastPath::wgmma));
  if (options.conv == ConvProvider::gemm) disabled_.set(static_cast<int>(FastPath::direct));
  open_blas();
  if (options.conv == ConvProvider::cudnn) cudnn_ = open_cudnn(*this);
  launches_ = 0;
}

void Context::open_gpu(int number) {
  int gpus = 0;
  const cudaError_t status = cudaGetDeviceCount(&gpus);
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw NoGpu("no NVIDIA driver is installed");
  if (status == cudaErrorInsufficientDriver) {
    const auto version = [](int code) {
      return std::to_string(code / 1000) + "." + std::to_string(code % 1000 / 10);
    };
    throw std::runtime_error("the NVIDIA driver supports CUDA " + version(driver) +
                             ", and this build needs " + version(CUDART_VERSION) +
                             "; update the driver, or build with an older toolkit");
  }
  if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary ||
      (status == cudaSuccess && gpus == 0))
    throw NoGpu("no GPU is visible");
  check(status, "no usable GPU or driver");
  const int gpu = number % gpus;  // Slurm may show each process only its own
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "reading the GPU's properties");
  name_ = properties.name;
  multiprocessors_ = properties.multiProcessorCount;
  shared_floats_ = static_cast<int>(
      std::min<std::size_t>(properties.sharedMemPerBlockOptin, 99 << 10) / sizeof(float));
  if (10 * properties.major + properties.minor < 75)
    throw std::runtime_error(name_ + " is too old; compute capability 7.5 is the least");
  check(cudaSetDevice(gpu), "selecting the GPU");
  int lowest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &urgent_priority_), "reading the priorities");
}

void Context::open_blas() {
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "starting cuBLAS");
  blas_.reset(blas);
  // With memory of its own cuBLAS puts no allocation in a graph. Setting the stream resets it.
  constexpr std::size_t bytes = std::size_t{32} << 20;
  blas_workspace_.reset(static_cast<char*>(allocate_device(bytes)));
  check(cublasSetStream(blas, stream()), "cublasSetStream");
  check(cublasSetWorkspace(blas, blas_workspace_.get(), bytes), "cublasSetWorkspace");
  check(cublasSetMathMode(
            blas, precision_ == Precision::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
        "cublasSetMathMode");
}

cublasHandle_t Context::blas() const {
  if (claim) claim(Access().writes(blas_workspace_.get()));
  return blas_.get();
}

unsigned* Context::next_counter() {
  unsigned* const counter = constants()->counters + counters_given_;
  counters_given_ = (counters_given_ + 1) % Constants::counter_count;
  if (claim) claim(Access().writes(counter));
  return counter;
}

}  // namespace parsimony::cuda
