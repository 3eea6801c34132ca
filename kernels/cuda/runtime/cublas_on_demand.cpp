// The cuBLAS functions that the engine calls, each of which loads the real one at its first use.
// Linking to cuBLAS would add a tenth of a second to the start of every program, GPU or not.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace {

// cuBLAS brings cuBLASLt with it. The toolkit that built this program is tried first.
void* cublas_function(const char* name) {
  static void* const library = [] {
    const std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
    for (const std::string& path : {PARSIMONY_CUBLAS_FOLDER "/" + file, file}) {
      if (void* const found = dlopen(path.c_str(), RTLD_NOW)) return found;
    }
    throw std::runtime_error(dlerror());
  }();
  if (void* const function = dlsym(library, name)) return function;
  throw std::runtime_error(dlerror());
}

}  // namespace

// NOLINTBEGIN(readability-*,bugprone-macro-parentheses): these are cuBLAS's declarations
#define PARSIMONY_FORWARD(function, ...)                                                          \
  {                                                                                               \
    static const auto real = reinterpret_cast<decltype(&::function)>(cublas_function(#function)); \
    return real(__VA_ARGS__);                                                                     \
  }

// clang-format off
extern "C" {

const char* cublasGetStatusString(cublasStatus_t status)
    PARSIMONY_FORWARD(cublasGetStatusString, status)
cublasStatus_t cublasCreate_v2(cublasHandle_t* handle)
    PARSIMONY_FORWARD(cublasCreate_v2, handle)
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
    PARSIMONY_FORWARD(cublasDestroy_v2, handle)
cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int* version)
    PARSIMONY_FORWARD(cublasGetVersion_v2, handle, version)
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
    PARSIMONY_FORWARD(cublasSetStream_v2, handle, stream)
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes)
    PARSIMONY_FORWARD(cublasSetWorkspace_v2, handle, workspace, bytes)
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
    PARSIMONY_FORWARD(cublasSetMathMode, handle, mode)

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t a_form,
                              cublasOperation_t b_form, int m, int n, int k, const float* alpha,
                              const float* a, int lda, const float* b, int ldb, const float* beta,
                              float* c, int ldc)
    PARSIMONY_FORWARD(cublasSgemm_v2, handle, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta,
                      c, ldc)

// C++ has a second function of this name, so the type is spelt out.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_form,
                            cublasOperation_t b_form, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  const auto call = [](auto... arguments) {
    static const auto real = reinterpret_cast<cublasStatus_t (*)(decltype(arguments)...)>(
        cublas_function("cublasGemmEx"));
    return real(arguments...);
  };
  return call(handle, a_form, b_form, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
              c_type, ldc, compute, algorithm);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t product, size_t size,
                                               cublasComputeType_t compute, cudaDataType_t scale)
    PARSIMONY_FORWARD(cublasLtMatmulDescInit_internal, product, size, compute, scale)
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes)
    PARSIMONY_FORWARD(cublasLtMatmulDescSetAttribute, product, attribute, value, bytes)
cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t pitch)
    PARSIMONY_FORWARD(cublasLtMatrixLayoutInit_internal, layout, size, type, rows, columns, pitch)
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t of_a,
                              const void* b, cublasLtMatrixLayout_t of_b, const void* beta,
                              const void* c, cublasLtMatrixLayout_t of_c, void* d,
                              cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, size_t bytes, cudaStream_t stream)
    PARSIMONY_FORWARD(cublasLtMatmul, handle, product, alpha, a, of_a, b, of_b, beta, c, of_c, d,
                      of_d, algorithm, workspace, bytes, stream)
}
// clang-format on
// NOLINTEND(readability-*,bugprone-macro-parentheses)
