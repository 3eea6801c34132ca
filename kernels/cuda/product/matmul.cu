// The ways in which a GPU can multiply matrices: one small kernel, cuBLAS, and the tile product.
#include "kernels/cuda/product/matmul.h"
#include "kernels/cuda/product/product.cuh"

namespace parsimony::cuda {

inline constexpr std::array matmul_tiles = {TileKind{Multiplier::mma, 128, 64}, general_tile};

struct MatrixOutput {
  float* data;
  const float* biases;
  int columns;
  Write write;
  bool pairs = write == Write::overwrite && packs_of_four(Index{2} * columns, data);

  __device__ OutputRow row(int, int i) const { return {data + i * columns}; }
  __device__ bool has_bias() const { return biases != nullptr; }
  __device__ float bias(int, int column) const { return biases[column]; }
};

void sum_rows_of_a(Context& context, const Matmul& op) {
  if (op.a_sums) run(context, ColumnSum{op.depth, op.rows, op.a, op.a_sums, op.write});
}

template <Contiguous Along>
Operand<Matrix, Along> matrix_operand(const float* data, int outers, int depth) {
  return {Along == Contiguous::depth ? Matrix::of(data, outers, depth, depth)
                                     : Matrix::of(data, depth, outers, outers)};
}

template <Contiguous OfA, Contiguous OfB>
void multiply_matrices(Context& context, const Matmul& op, const Tiling& tiling) {
  const Product<Operand<Matrix, OfA>, Operand<Matrix, OfB>, MatrixOutput> p{
      {1, op.rows, op.columns, op.depth},
      matrix_operand<OfA>(op.a, op.rows, op.depth),
      matrix_operand<OfB>(op.b, op.columns, op.depth),
      {op.c, op.bias, op.columns, op.write}};
  multiply<matmul_tiles>(context, p, tiling);
}

void matmul_by_tiles(const Tiling& tiling, Context& context, const Matmul& op) {
  using enum Contiguous;
  sum_rows_of_a(context, op);
  const auto of_upright_a =
      op.b_transposed ? multiply_matrices<depth, depth> : multiply_matrices<depth, outer>;
  const auto of_transposed_a =
      op.b_transposed ? multiply_matrices<outer, depth> : multiply_matrices<outer, outer>;
  (op.a_transposed ? of_transposed_a : of_upright_a)(context, op, tiling);
}

Fit if_matmul_tiles(const Tiling& tiling, Context& context, const Matmul& op) {
  const Index tiles = ProductSize{1, op.rows, op.columns, op.depth}.tiles(tiling.tile);
  const bool estimated = tiling.parts == Parts::estimated;
  return fit_if(can_multiply_by(tiling.tile.multiplier, context) &&
                    (estimated || may_split(context, tiles, op.depth)),
                estimated);
}

void matmul_by_cublas(Context& context, const Matmul& op) {
  sum_rows_of_a(context, op);
  if (op.bias) {
    const Divisor by_columns(op.columns);
    for_each(context, Index{op.rows} * op.columns, [=] __device__(Index i) {
      op.c[i] = op.bias[by_columns.divide(static_cast<int>(i)).remainder];
    });
  }
  // cuBLAS is column-major, so it is asked for c^T = b^T a^T.
  const auto form = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const float one = 1, old_share = op.bias || op.write == Write::accumulate ? 1 : 0;
  check(cublasSgemm(context.blas(), form(op.b_transposed), form(op.a_transposed), op.columns,
                    op.rows, op.depth, &one, op.b, op.b_transposed ? op.depth : op.columns, op.a,
                    op.a_transposed ? op.rows : op.depth, &old_share, op.c, op.columns),
        "cublasSgemm");
  context.count_launch();
}

Candidates<Matmul> candidates(const Context&, const Matmul&) {
  Candidates<Matmul> list = {
      small_matmul(16), small_matmul(32), {"cublas", always, matmul_by_cublas}};
  for (const Tiling& tiling : tilings_of(matmul_tiles))
    list.push_back({tiling.name(), std::bind_front(if_matmul_tiles, tiling),
                    std::bind_front(matmul_by_tiles, tiling)});
  return list;
}

void run(Context& context, const Matmul& op) { run_chosen(context, op); }

}  // namespace parsimony::cuda
