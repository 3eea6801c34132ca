// The cuBLAS calls that the engine makes, as plain loops. The math mode changes nothing here.
// NOLINTBEGIN(readability-identifier-naming): these are cuBLAS's names
#pragma once

#include <cuda_runtime.h>

#include "kernels/bfloat16.h"

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_INVALID_VALUE,
  CUBLAS_STATUS_ALLOC_FAILED
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
};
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
template <class Factor, class Result>
cublasStatus_t emulated_gemm(cublasHandle_t handle, cublasOperation_t a_form,
                             cublasOperation_t b_form, int m, int n, int k, const float* alpha,
                             const Factor* a, int lda, const Factor* b, int ldb, const float* beta,
                             Result* c, int ldc) {
  const bool a_plain = a_form == CUBLAS_OP_N, b_plain = b_form == CUBLAS_OP_N;
  if (!handle->stream || lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  simt::enqueue([=, alpha = *alpha, beta = *beta] {
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t i = 0; i < m; ++i) {
        float sum = 0;
        for (std::int64_t d = 0; d < k; ++d)
          sum += a[a_plain ? i + d * lda : d + i * lda] * b[b_plain ? d + j * ldb : j + d * ldb];
        c[i + j * ldc] = Result(alpha * sum + (beta == 0 ? 0 : beta * c[i + j * ldc]));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
inline constexpr auto cublasSgemm = emulated_gemm<float, float>;

inline cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_form,
                                                cublasOperation_t b_form, int m, int n, int k,
                                                const float* alpha, const float* a, int lda,
                                                std::int64_t a_stride, const float* b, int ldb,
                                                std::int64_t b_stride, const float* beta, float* c,
                                                int ldc, std::int64_t c_stride, int count) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int i = 0; i < count; ++i)
    status = cublasSgemm(handle, a_form, b_form, m, n, k, alpha, a + i * a_stride, lda,
                         b + i * b_stride, ldb, beta, c + i * c_stride, ldc);
  return status;
}

enum cudaDataType { CUDA_R_32F, CUDA_R_16BF, CUDA_R_8I, CUDA_R_32I };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32I };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT };

// The same for factors of bfloat16, and a result of either type.
inline cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_form,
                                   cublasOperation_t b_form, int m, int n, int k,
                                   const float* alpha, const void* a, cudaDataType a_type, int lda,
                                   const void* b, cudaDataType b_type, int ldb, const float* beta,
                                   void* c, cudaDataType c_type, int ldc, cublasComputeType_t,
                                   cublasGemmAlgo_t) {
  using parsimony::Bf16;
  if (a_type != CUDA_R_16BF || b_type != CUDA_R_16BF) return CUBLAS_STATUS_INVALID_VALUE;
  const auto into = [&](auto* result) {
    return emulated_gemm(handle, a_form, b_form, m, n, k, alpha, static_cast<const Bf16*>(a), lda,
                         static_cast<const Bf16*>(b), ldb, beta, result, ldc);
  };
  return c_type == CUDA_R_32F ? into(static_cast<float*>(c)) : into(static_cast<Bf16*>(c));
}
// NOLINTEND(readability-identifier-naming)
