// These calls need no card, so they show that the library is found and its functions are reached.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "tests/catch.h"

TEST_CASE("cuBLAS and cuBLASLt are loaded when they are first called", "[.on-demand]") {
  CHECK(std::string(cublasGetStatusString(CUBLAS_STATUS_SUCCESS)) !=
        cublasGetStatusString(CUBLAS_STATUS_INVALID_VALUE));
  cublasLtMatmulDescOpaque_t product{};
  REQUIRE(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32I, CUDA_R_32I) ==
          CUBLAS_STATUS_SUCCESS);
  const cublasOperation_t form = CUBLAS_OP_T;
  CHECK(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &form, sizeof form) ==
        CUBLAS_STATUS_SUCCESS);
  CHECK(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &form, 1) ==
        CUBLAS_STATUS_INVALID_VALUE);
}
