// A small Matmul in one kernel, with its bias or its bias's gradient, in TF32.
//
// A library splits such a product's depth over blocks, and needs further kernels to add the parts
// and the bias. Here a block takes a tile of 16 x 16 or 32 x 32, and its warps share the depth.
// Operands go from global memory straight to registers, and the warps' sums meet in shared memory.
#include "kernels/cuda/product/matmul.h"
#include "kernels/cuda/product/tile_product.cuh"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {
namespace {

constexpr int depth_warps = usual_threads / warp_size;

// a or b, as `outers` lines along the depth.
struct Factor {
  const float* data;
  int outers, depth, outer_step, depth_step;
  bool vectors = depth_step == 1 && packs_of_four(depth, data);

  __device__ Pack<4> fragment(int first_outer, int first_depth) const {
    const int outer = first_outer + lane_id() / 4, d = first_depth + lane_id() % 4 * 4;
    const float* const from = data + (outer * outer_step + d * depth_step);
    if (vectors) return outer < outers && d < depth ? load<Pack<4>>(from) : Pack<4>{};
    Pack<4> values;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values[i] = outer < outers && d + i < depth ? from[i * depth_step] : 0;
    return values;
  }
};

// The tile has 8 * Eights rows and columns. The grid is (tiles across, tiles down).
template <int Eights>
__global__ void __launch_bounds__(usual_threads, resident_blocks(Eights == 2 ? 2 : 1))
    small_matmul_kernel(const __grid_constant__ Matmul op, Factor a, Factor b) {
  constexpr int side = 8 * Eights, pitch = side + 8, at_once = 8 / Eights;
  const int top = static_cast<int>(blockIdx.y) * side, left = block_id() * side;
  float sums[Eights / 2][Eights][4] = {}, a_sums[Eights] = {};
  for (int first = warp_id() * stage_depth; first < op.depth;
       first += at_once * depth_warps * stage_depth) {
    Pack<4> rows[at_once][Eights], columns[at_once][Eights];
#pragma unroll
    for (int n = 0; n < at_once * Eights;
         ++n) {  // every load is in flight before the first product
      const int depth = first + n / Eights * depth_warps * stage_depth;
      rows[n / Eights][n % Eights] = a.fragment(top + n % Eights * 8, depth);
      columns[n / Eights][n % Eights] = b.fragment(left + n % Eights * 8, depth);
    }
#pragma unroll
    for (int n = 0; n < at_once * Eights / 2; ++n) {
      const int stage = n / (Eights / 2), m = n % (Eights / 2);
      const Pack<4>&upper = rows[stage][2 * m], &lower = rows[stage][2 * m + 1];
      a_sums[2 * m] += upper[0] + upper[1] + upper[2] + upper[3];
      a_sums[2 * m + 1] += lower[0] + lower[1] + lower[2] + lower[3];
#pragma unroll
      for (int j = 0; j < Eights; ++j)
        multiply_block(sums[m][j], rounded(upper).values, rounded(lower).values,
                       rounded(columns[stage][j]).values);
    }
  }

  float* const parts =
      dynamic_shared();  // warps x side x pitch; a row's own sum follows its columns
#pragma unroll
  for (int i = 0; i < Eights; ++i) {
    float* const line =
        parts + (warp_id() * side + 8 * i + lane_id() / 4) * pitch + lane_id() % 4 * 2;
    store(line + side, Pack<2>{{warp_total<4>(a_sums[i])}});
#pragma unroll
    for (int j = 0; j < Eights; ++j)
      store(line + 8 * j, Pack<2>{{sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]}});
  }
  __syncthreads();
  const auto total = [&](int row, int column) {
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < depth_warps; ++warp)
      sum += parts[(warp * side + row) * pitch + column];
    return sum;
  };
  constexpr int mine = side * side / usual_threads;
  const int column = left + thread_id() % side;
  const auto row = [&](int n) { return (n * usual_threads + thread_id()) / side; };
  const auto exists = [&](int n) { return top + row(n) < op.rows && column < op.columns; };
  float starts[mine];
#pragma unroll
  for (int n = 0; n < mine; ++n) {
    const float* from =
        op.write == Write::accumulate ? op.c + (top + row(n)) * op.columns : op.bias;
    starts[n] = from && exists(n) ? from[column] : 0;
  }
#pragma unroll
  for (int n = 0; n < mine; ++n) {
    if (exists(n))
      op.c[(top + row(n)) * op.columns + column] = starts[n] + total(row(n), column - left);
  }
  if (op.a_sums && left == 0 && thread_id() < side && top + thread_id() < op.rows)
    put(op.a_sums[top + thread_id()], total(thread_id(), side), op.write);
}

// Past the preferred sizes, tiles that share nothing would wait for L2.
Fit if_small(int side, Context& context, const Matmul& op) {
  const double work = 1.0 * op.rows * op.columns * std::max(op.depth, 128);
  const bool fills_gpu =
      2.0 * ceil_div(op.rows, 32) * ceil_div(op.columns, 32) > context.multiprocessors();
  return fit_if(
      context.has_tf32_mma() && std::max({op.rows, op.columns, op.depth}) <= 4096 && work <= 1e9,
      work <= 1.3e8 && side == (fills_gpu ? 32 : 16));
}

void run_small_matmul(int side, Context& context, const Matmul& op) {
  const auto factor = [&](const float* data, int outers, bool by_depth) {
    return Factor{data, outers, op.depth, by_depth ? op.depth : 1, by_depth ? 1 : outers};
  };
  launch(context, side == 32 ? small_matmul_kernel<4> : small_matmul_kernel<2>,
         {dim3(ceil_div(op.columns, side), ceil_div(op.rows, side)), usual_threads,
          static_cast<std::size_t>(depth_warps * side * (side + 8))},
         op, factor(op.a, op.rows, !op.a_transposed), factor(op.b, op.columns, op.b_transposed));
}

}  // namespace

Candidate<Context, Matmul> small_matmul(int side) {
  return {"dense-" + std::to_string(side), std::bind_front(if_small, side),
          std::bind_front(run_small_matmul, side)};
}

}  // namespace parsimony::cuda
