// Row-major matrix operations besides the product. A thread takes one element.
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {
namespace {

// A block moves a 32 x 32 tile through shared memory, so that reads and writes are both contiguous.
__global__ void __launch_bounds__(usual_threads) transpose_kernel(Transpose op) {
  auto& tile = block_shared<float[warp_size][warp_size + 1]>();  // padded against bank conflicts
  const int across = ceil_div(op.columns, warp_size), down = ceil_div(op.rows, warp_size),
            block = static_cast<int>(blockIdx.x);
  const int left = block % across * warp_size, top = block / across % down * warp_size;
  const Index matrix = Index{block / across / down} * op.rows * op.columns;
  constexpr int warps = usual_threads / warp_size;

#pragma unroll
  for (int n = 0; n < warp_size / warps; ++n) {
    const int i = n * warps + warp_id();
    if (top + i < op.rows && left + lane_id() < op.columns)
      tile[i][lane_id()] = op.x[matrix + Index{top + i} * op.columns + left + lane_id()];
  }
  __syncthreads();
  for (int j = warp_id(); j < warp_size; j += warps) {
    if (top + lane_id() < op.rows && left + j < op.columns)
      put(op.y[matrix + Index{left + j} * op.rows + top + lane_id()], tile[lane_id()][j], op.write);
  }
}

}  // namespace

template <class T>
void compute(Context& context, const ColumnSumOf<T>& op) {
  constexpr int fold = 64;
  if (op.rows < fold * fold) {
    return sum_columns(
        context, op.rows, op.columns,
        [=] __device__(int row, Index column) {
          return float{op.x[Index{row} * op.columns + column]};
        },
        [=] __device__(Index column, float sum) { put(op.sums[column], sum, op.write); });
  }
  // A tall matrix has too few columns to fill the GPU, so 64 of its rows are first read as one.
  const Index size = Index{op.rows} * op.columns, width = Index{fold} * op.columns;
  const Scratch<float> scratch(context.workspace(), width);
  float* const folded = scratch.data();
  sum_columns(
      context, ceil_div(op.rows, fold), width,
      [=] __device__(int row, Index column) {
        return row * width + column < size ? float{op.x[row * width + column]} : 0;
      },
      [=] __device__(Index column, float sum) { folded[column] = sum; });
  run(context, ColumnSum{fold, op.columns, folded, op.sums, op.write});
}
PARSIMONY_RUN_TYPED(ColumnSum, compute)

void run(Context& context, const ScaleRows& op) {
  const Divisor by_columns(op.columns);
  for_each(context, Index{op.rows} * op.columns, [=] __device__(Index i) {
    put(op.y[i], op.scale * op.factors[by_columns.divide(static_cast<int>(i)).quotient] * op.x[i],
        op.write);
  });
}

void run(Context& context, const Transpose& op) {
  launch(context, transpose_kernel,
         {dim3(op.count * ceil_div(op.rows, warp_size) * ceil_div(op.columns, warp_size))}, op);
}

}  // namespace parsimony::cuda
