// The one cuBLASLt product that the engine asks for, as plain loops, with the limits that NVIDIA
// documents for bytes in the usual order.
// NOLINTBEGIN(readability-identifier-naming): these are cuBLASLt's names
#pragma once

#include <cublas_v2.h>

struct cublasLtContext;
using cublasLtHandle_t = cublasLtContext*;
struct cublasLtMatmulDescOpaque_t {
  cublasComputeType_t compute;
  cudaDataType scale;
  cublasOperation_t a_form;
};
struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  std::int64_t rows, columns, pitch;
};
enum cublasLtMatmulDescAttributes_t { CUBLASLT_MATMUL_DESC_TRANSA };

inline cublasStatus_t cublasLtMatmulDescInit(cublasLtMatmulDescOpaque_t* product,
                                             cublasComputeType_t compute, cudaDataType scale) {
  *product = {compute, scale, CUBLAS_OP_N};
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDescOpaque_t* product,
                                                     cublasLtMatmulDescAttributes_t,
                                                     const void* value, std::size_t) {
  product->a_form = *static_cast<const cublasOperation_t*>(value);
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasLtMatrixLayoutInit(cublasLtMatrixLayoutOpaque_t* layout,
                                               cudaDataType type, std::int64_t rows,
                                               std::int64_t columns, std::int64_t pitch) {
  *layout = {type, rows, columns, pitch};
  return pitch < rows ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

// Column-major: d = a^T b.
inline cublasStatus_t cublasLtMatmul(cublasLtHandle_t, const cublasLtMatmulDescOpaque_t* product,
                                     const int* alpha, const std::int8_t* a,
                                     const cublasLtMatrixLayoutOpaque_t* of_a, const std::int8_t* b,
                                     const cublasLtMatrixLayoutOpaque_t* of_b, const int* beta,
                                     const int*, const cublasLtMatrixLayoutOpaque_t*, int* d,
                                     const cublasLtMatrixLayoutOpaque_t* of_d, const void*, void*,
                                     std::size_t, cudaStream_t stream) {
  const bool is_supported = product->compute == CUBLAS_COMPUTE_32I &&
                            product->scale == CUDA_R_32I && product->a_form == CUBLAS_OP_T &&
                            of_a->type == CUDA_R_8I && of_b->type == CUDA_R_8I &&
                            of_d->type == CUDA_R_32I && *alpha == 1 && *beta == 0 &&
                            (of_a->pitch | of_b->pitch | of_a->rows | of_d->rows) % 4 == 0;
  if (!stream || !is_supported || of_a->rows != of_b->rows || of_a->columns != of_d->rows ||
      of_b->columns != of_d->columns)
    return CUBLAS_STATUS_INVALID_VALUE;
  simt::enqueue([=, of_a = *of_a, of_b = *of_b, of_d = *of_d] {
    for (std::int64_t j = 0; j < of_d.columns; ++j) {
      for (std::int64_t i = 0; i < of_d.rows; ++i) {
        int sum = 0;
        for (std::int64_t k = 0; k < of_a.rows; ++k)
          sum += a[k + i * of_a.pitch] * b[k + j * of_b.pitch];
        d[i + j * of_d.pitch] = sum;
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
