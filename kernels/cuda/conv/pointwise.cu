// 1 x 1 convolutions, and dense layers in bfloat16, by cuBLAS. It is column-major, so it is asked
// for each product's transpose.
#include "kernels/cuda/conv/implicit_gemm.cuh"
#include "kernels/cuda/product/matmul.h"

namespace parsimony::cuda {
namespace {

// A matrix with lines of `pitch` values, as cuBLAS is to take it.
struct BlasMatrix {
  const Bf16* data;
  int pitch;
  cublasOperation_t form = CUBLAS_OP_N;
};

template <class T>
void gemm(Context& context, const ProductSize& size, BlasMatrix a, BlasMatrix b, T* c,
          Write write) {
  const float one = 1, old_share = write == Write::accumulate ? 1 : 0;
  check(cublasGemmEx(context.blas(), b.form, a.form, size.columns, size.rows, size.depth, &one,
                     b.data, CUDA_R_16BF, b.pitch, a.data, CUDA_R_16BF, a.pitch, &old_share, c,
                     is_bf16<T> ? CUDA_R_16BF : CUDA_R_32F, size.columns, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
  context.count_launch();
}

}  // namespace

void run_by_cublas(Context& context, const ConvForward& op) {
  const ConvShape& s = op.shape;
  matmul_by_cublas(context, {.rows = s.output_pixels(),
                             .columns = s.filters,
                             .depth = s.channels,
                             .a = op.x,
                             .b = op.weight,
                             .b_transposed = true,
                             .bias = op.bias,
                             .c = op.y});
}

void run_by_cublas(Context& context, const ConvInputGradient& op) {
  const ConvShape& s = op.shape;
  matmul_by_cublas(context, {.rows = s.output_pixels(),
                             .columns = s.channels,
                             .depth = s.filters,
                             .a = op.dy,
                             .b = op.weight,
                             .c = op.dx,
                             .write = op.write});
}

void run_by_cublas(Context& context, const ConvWeightGradient& op) {
  const ConvShape& s = op.shape;
  matmul_by_cublas(context, {.rows = s.filters,
                             .columns = s.channels,
                             .depth = s.output_pixels(),
                             .a = op.dy,
                             .a_transposed = true,
                             .b = op.x,
                             .c = op.dweight,
                             .a_sums = op.dbias});
}

void run_by_cublas(Context& context, const ConvForwardOf<Bf16>& op) {
  const ConvShape& s = op.shape;
  const Scratch<Bf16> weight(context.workspace(), s.weight_size());
  run(context, Narrow{.count = s.weight_size(), .x = op.weight, .y = weight.data()});
  if (op.bias) {
    const Scratch<Bf16> bias(context.workspace(), s.filters);
    run(context, Narrow{.count = s.filters, .x = op.bias, .y = bias.data()});
    run(context, BroadcastOf<Bf16>{{1, s.output_pixels(), s.filters}, 1, bias.data(), op.y});
  }
  gemm(context, product_size(op), {op.x, s.channels}, {weight.data(), s.channels, CUBLAS_OP_T},
       op.y, op.bias ? Write::accumulate : Write::overwrite);
}

void run_by_cublas(Context& context, const ConvInputGradientOf<Bf16>& op) {
  const ConvShape& s = op.shape;
  const Scratch<Bf16> weight(context.workspace(), s.weight_size());
  run(context, Narrow{.count = s.weight_size(), .x = op.weight, .y = weight.data()});
  gemm(context, product_size(op), {op.dy, s.filters}, {weight.data(), s.channels}, op.dx, op.write);
}

void run_by_cublas(Context& context, const ConvWeightGradientOf<Bf16>& op) {
  const ConvShape& s = op.shape;
  if (op.dbias) run(context, ColumnSumOf<Bf16>{s.output_pixels(), s.filters, op.dy, op.dbias});
  gemm(context, {1, s.filters, s.channels, s.output_pixels()}, {op.dy, s.filters, CUBLAS_OP_T},
       {op.x, s.channels}, op.dweight, Write::overwrite);
}

}  // namespace parsimony::cuda
