// What CUDA kernels need besides their operation: a stream, scratch memory and the libraries.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <memory>
#include <string>
#include <type_traits>

#include "kernels/backend.h"
#include "kernels/cuda/cudnn.h"
#include "kernels/workspace.h"

namespace parsimony::cuda {

// These throw, naming `what` and the reason.
void check(cudaError_t status, const char* what);
void check(cublasStatus_t status, const char* what);

void* allocate_device(std::size_t bytes);
void release_device(void* memory);

// Owns a CUDA handle, which is a pointer.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>,
                              std::integral_constant<decltype(Destroy), Destroy>>;

class Context {
 public:
  // Device memory that kernels expect to find in this state, and leave in it.
  struct Constants {
    alignas(16) float ones[4] = {1, 1, 1, 1};
    unsigned finished_blocks = 0;
  };

  explicit Context(const BackendOptions& options);

  cudaStream_t stream() const { return stream_.get(); }
  cublasHandle_t blas() const { return blas_.get(); }
  // Null unless it is the provider of convolution.
  Cudnn* cudnn() const { return cudnn_.get(); }
  Constants* constants() const { return constants_.get(); }
  Workspace& workspace() { return workspace_; }

  const std::string& name() const { return name_; }
  Precision precision() const { return precision_; }
  int multiprocessors() const { return multiprocessors_; }

  // A library call counts as one.
  void count_launch() { ++launches_; }
  Index launches() const { return launches_; }

 private:
  std::string name_;
  Precision precision_;
  int multiprocessors_ = 0;
  Index launches_ = 0;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Workspace workspace_{allocate_device, release_device};
  Owned<Constants*, release_device> constants_;
  Owned<void*, release_device> blas_workspace_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
  std::unique_ptr<Cudnn> cudnn_;
};

}  // namespace parsimony::cuda
