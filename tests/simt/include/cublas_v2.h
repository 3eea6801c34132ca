// The cuBLAS calls that the engine makes, as plain loops. The math mode changes nothing here.
// NOLINTBEGIN(readability-identifier-naming): these are cuBLAS's names
#pragma once

#include <cuda_runtime.h>

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasMath_t { CUBLAS_DEFAULT_MATH, CUBLAS_TF32_TENSOR_OP_MATH };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
struct cublasContext {
  cudaStream_t stream = nullptr;
};
using cublasHandle_t = cublasContext*;

inline const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : "invalid value";
}
inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGetVersion(cublasHandle_t, int* version) {
  *version = 0;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, std::size_t) {
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t) {
  return CUBLAS_STATUS_SUCCESS;
}

// The result is device memory.
inline cublasStatus_t cublasSdot(cublasHandle_t, int n, const float* x, int x_step, const float* y,
                                 int y_step, float* result) {
  simt::enqueue([=] {
    double sum = 0;
    for (std::int64_t i = 0; i < n; ++i) sum += x[i * x_step] * y[i * y_step];
    *result = static_cast<float>(sum);
  });
  return CUBLAS_STATUS_SUCCESS;
}

// Column-major: c[m x n] = alpha * op(a)[m x k] * op(b)[k x n] + beta * c.
inline cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_form,
                                  cublasOperation_t b_form, int m, int n, int k, const float* alpha,
                                  const float* a, int lda, const float* b, int ldb,
                                  const float* beta, float* c, int ldc) {
  const bool a_plain = a_form == CUBLAS_OP_N, b_plain = b_form == CUBLAS_OP_N;
  if (!handle->stream || lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  simt::enqueue([=, alpha = *alpha, beta = *beta] {
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t i = 0; i < m; ++i) {
        float sum = 0;
        for (std::int64_t d = 0; d < k; ++d)
          sum += a[a_plain ? i + d * lda : d + i * lda] * b[b_plain ? d + j * ldb : j + d * ldb];
        c[i + j * ldc] = alpha * sum + (beta == 0 ? 0 : beta * c[i + j * ldc]);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
