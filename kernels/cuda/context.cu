#include "kernels/cuda/context.h"

#include <stdexcept>

namespace parsimony::cuda {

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

Context::Context(const BackendOptions& options) : precision_(options.precision) {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "no usable GPU or driver");
  if (gpus == 0) throw std::runtime_error("no GPU is visible");
  const int gpu = options.gpu % gpus;  // Slurm may show each process only its own
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "reading the GPU's properties");
  name_ = properties.name;
  multiprocessors_ = properties.multiProcessorCount;
  if (properties.major < 8)
    throw std::runtime_error(name_ +
                             " has no TF32 tensor cores; compute capability 8.0 is the least");
  check(cudaSetDevice(gpu), "selecting the GPU");

  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);

  static constexpr Constants initial;
  constants_.reset(static_cast<Constants*>(allocate_device(sizeof initial)));
  check(cudaMemcpyAsync(constants(), &initial, sizeof initial, cudaMemcpyDefault, stream),
        "copying to the GPU");

  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "starting cuBLAS");
  blas_.reset(blas);
  // With memory of its own cuBLAS puts no allocation in a graph. Setting the stream resets it.
  constexpr std::size_t blas_bytes = std::size_t{32} << 20;
  blas_workspace_.reset(allocate_device(blas_bytes));
  check(cublasSetStream(blas, stream), "cublasSetStream");
  check(cublasSetWorkspace(blas, blas_workspace_.get(), blas_bytes), "cublasSetWorkspace");
  check(cublasSetMathMode(
            blas, precision_ == Precision::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
        "cublasSetMathMode");

  if (options.conv == ConvProvider::cudnn) cudnn_ = open_cudnn(*this);
}

}  // namespace parsimony::cuda
