// A context with a stream, memory and libraries of its own.
#include <stdexcept>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/product/wgmma_ptx.cuh"

namespace parsimony::cuda {
namespace {

// A Hopper card may have been given code for another architecture, so the code itself is asked.
__global__ void wgmma_probe_kernel(int* answer) { *answer = compiled_with_wgmma() ? 1 : 0; }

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

void check(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = std::string(what) + ": " + cublasGetStatusString(status);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw NoGpuMemory(message);
  throw std::runtime_error(message);
}

Context::Context(const BackendOptions& options)
    : chooser(options),
      precision_(std::min(options.precision, Precision::tf32)),
      disabled_(options.disabled),
      only_cudnn_(options.conv == ConvProvider::cudnn),
      only_tiles_(options.conv == ConvProvider::gemm) {
  const auto turn = exclude_captures();
  open_gpu(options.gpu);
  if (options.precision == Precision::bf16 && capability_ < 80)
    throw NoBf16(name_ + " has no bfloat16, which needs compute capability 8.0; use fp32");
  if (options.precision == Precision::bf16 && !has_mma())
    throw NoBf16("this build gives " + name_ +
                 " an older card's code, which has no bfloat16; use "
                 "fp32, or build with 80 or later in CMAKE_CUDA_ARCHITECTURES");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  own_stream_.reset(stream_ = stream);

  static constexpr Constants initial{};
  own_constants_.reset(constants_ = static_cast<Constants*>(allocate_device(sizeof initial)));
  check(cudaMemcpyAsync(constants(), &initial, sizeof initial, cudaMemcpyDefault, stream),
        "copying to the GPU");
  if (!runs_wgmma(*this)) disabled_.set(static_cast<int>(FastPath::wgmma));
  if (options.conv == ConvProvider::gemm) disabled_.set(static_cast<int>(FastPath::direct));
  open_blas();
  if (only_cudnn_) cudnn_ = open_cudnn(*this);
  open_gate(options, ", " + library_versions());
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
  select_gpu(number % gpus);  // Slurm may show each process only its own
  int lowest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &urgent_priority_), "reading the priorities");
}

void Context::open_blas() {
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "starting cuBLAS");
  blas_.reset(blas, Destroyer<cublasDestroy>{});
  // With memory of its own cuBLAS puts no allocation in a graph. Setting the stream resets it.
  constexpr std::size_t bytes = std::size_t{32} << 20;
  blas_workspace_.reset(static_cast<char*>(allocate_device(bytes)));
  check(cublasSetStream(blas, stream()), "cublasSetStream");
  check(cublasSetWorkspace(blas, blas_workspace_.get(), bytes), "cublasSetWorkspace");
  const int math = precision_ == Precision::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
  check(cublasSetMathMode(blas, static_cast<cublasMath_t>(
                                    math | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)),
        "cublasSetMathMode");
}

Cudnn* Context::cudnn_if_usable() {
  if (cudnn_ || std::exchange(tried_cudnn_, true)) return cudnn_.get();
  try {
    cudnn_ = open_cudnn(*this);
  } catch (const std::runtime_error&) {
    return nullptr;  // our own kernels need nothing from it
  }
  return cudnn_.get();
}

std::string Context::library_versions() const {
  int blas = 0;
  check(cublasGetVersion(blas_.get(), &blas), "asking for cuBLAS's version");
  return "cuBLAS " + std::to_string(blas) +
         (cudnn_version() > 0 ? ", cuDNN " + std::to_string(cudnn_version()) : "");
}

cublasHandle_t Context::blas() const {
  if (claim) claim(Access().writes(blas_workspace_.get()));
  return blas_.get();
}

}  // namespace parsimony::cuda
