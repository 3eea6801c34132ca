// A whole product of two sources, in a given tiling.
//
// An output says where results go: OutputRow row(group, i), has_bias(), bias(group, column),
// `pairs` if even columns are aligned and next to their successors, and `write`.
#pragma once

#include "kernels/cuda/product/tiling.cuh"
#include "kernels/cuda/product/wgmma_tile.cuh"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

struct OutputRow {
  float* first;
  int step = 1;  // from one column to the next
};

template <class A, class B, class Output>
struct Product : ProductSize {
  A a;
  B b;
  Output output;
};

// The grid is (tiles down x tiles across x groups, parts of the depth). Neighbouring blocks share
// their rows, so that those come from L2.
template <class Shape, class Problem>
__device__ TilePosition position_of_block(const Problem& p, const DepthSplit& split) {
  const int across = ceil_div(p.columns, Shape::columns), down = ceil_div(p.rows, Shape::rows);
  const int tile = block_id(), part = static_cast<int>(blockIdx.y);
  return {tile / across / down, tile / across % down * Shape::rows, tile % across * Shape::columns,
          split.start(part), split.start(part + 1)};
}

// With several parts of the depth, each goes to its own copy of the result in `partial`. Finding a
// row can take two divisions, so it is done once for all of the row's columns.
template <class Shape, class Problem>
__device__ __forceinline__ void store_tile(const Problem& p, const TilePosition& at,
                                           typename Shape::Sums& sums, float* partial) {
  const bool whole = gridDim.y == 1;
  const int first = at.column + Shape::column(0), columns_left = p.columns - first;
  const auto apart = [](int j) { return j / 2 * 8 + j % 2; };
#pragma unroll
  for (int j = 0; j < Shape::thread_columns; ++j) {
    if (!whole || !p.output.has_bias()) break;
    const float bias = apart(j) < columns_left ? p.output.bias(at.group, first + apart(j)) : 0;
#pragma unroll
    for (int i = 0; i < Shape::thread_rows; ++i) sums(i, j) += bias;
  }
  const bool pairs = whole ? p.output.pairs : p.columns % 2 == 0;
  const Write write = whole ? p.output.write : Write::overwrite;
#pragma unroll
  for (int i = 0; i < Shape::thread_rows; ++i) {
    const int row = at.row + Shape::row(i);
    if (row >= p.rows) continue;
    const OutputRow line = whole ? p.output.row(at.group, row)
                                 : OutputRow{partial + blockIdx.y * p.size() +
                                             (Index{at.group} * p.rows + row) * p.columns};
    float* const to = line.first + first * line.step;
    if (pairs) {
#pragma unroll
      for (int j = 0; j < Shape::thread_columns; j += 2) {
        if (apart(j) < columns_left) store(to + apart(j), Pack<2>{{sums(i, j), sums(i, j + 1)}});
      }
    } else {
#pragma unroll
      for (int j = 0; j < Shape::thread_columns; ++j) {
        if (apart(j) < columns_left) put(to[apart(j) * line.step], sums(i, j), write);
      }
    }
  }
}

template <class Shape, Multiplier M, class Problem>
__global__ void __launch_bounds__(Shape::threads, 1)
    product_kernel(const __grid_constant__ Problem p, DepthSplit split, float* partial) {
  const TilePosition at = position_of_block<Shape>(p, split);
  auto sums = multiply_tile<Shape, M>(p.a, p.b, at, [](const auto&, const auto&) {});
  store_tile<Shape>(p, at, sums, partial);
}

template <class Shape, class Problem>
__global__ void __launch_bounds__(Shape::threads, 1)
    wgmma_product_kernel(const __grid_constant__ Problem p, DepthSplit split, float* partial) {
  if (!compiled_with_wgmma()) return __trap();
  const TilePosition at = position_of_block<Shape>(p, split);
  NoObserver observer;
  auto sums = multiply_by_warpgroups<Shape>(p.a, p.b, at, observer);
  store_tile<Shape>(p, at, sums, partial);
}

template <class Problem>
void add_parts(Context& context, const Problem& p, const float* partial, int parts) {
  const Divisor by_columns(p.columns), by_rows(p.rows);
  sum_columns(
      context, parts, p.size(),
      [=, size = p.size()] __device__(int part, Index i) { return partial[part * size + i]; },
      [=, output = p.output] __device__(Index i, float sum) {
        const auto [line, column] = by_columns.divide(static_cast<int>(i));
        const auto [group, row] = by_rows.divide(line);
        const OutputRow to = output.row(group, row);
        put(to.first[column * to.step], output.has_bias() ? sum + output.bias(group, column) : sum,
            output.write);
      });
}

template <class Problem>
struct TileKernel {
  void (*function)(Problem, DepthSplit, float*);
  int threads, stage_depth;
  std::size_t shared_floats;
};

template <Multiplier M, int Rows, int Columns, bool Overlapped, class Problem>
TileKernel<Problem> tile_kernel() {
  using A = decltype(Problem::a);
  if constexpr (M == Multiplier::wgmma) {
    // With three buffers, two blocks of 128 rows fit on a multiprocessor.
    using Shape = WarpgroupTile<Rows / 128, Columns, Rows == 256 ? 4 : 3, Overlapped>;
    return {wgmma_product_kernel<Shape, Problem>, Shape::threads, Shape::depth,
            warpgroup_shared_floats<Shape, A>};
  } else {
    // A warp's 64 x 64 needs one shared load per four mma steps, which keeps the tensor cores fed.
    using Shape = Tile<Rows, Columns, Columns == 32 ? 32 : 64,
                       M == Multiplier::mma && Columns == 128 ? 64 : 32>;
    return {product_kernel<Shape, M, Problem>, Shape::threads, stage_depth,
            stages<M> * stage_floats<Shape, A, decltype(Problem::b)>};
  }
}

// Only the tiles in `Kinds` are compiled, and `kind` must be among them.
template <const auto& Kinds, class Problem, std::size_t I = 0>
TileKernel<Problem> tile_kernel_for(const TileKind& kind) {
  if constexpr (I + 1 < Kinds.size()) {
    if (kind != Kinds[I]) return tile_kernel_for<Kinds, Problem, I + 1>(kind);
  }
  return tile_kernel<Kinds[I].multiplier, Kinds[I].rows, Kinds[I].columns, Kinds[I].overlapped,
                     Problem>();
}

template <class Problem>
void multiply_by(const TileKernel<Problem>& kernel, Context& context, const Problem& p,
                 const Tiling& tiling) {
  const Index tiles = p.tiles(tiling.tile);
  const DepthSplit split = DepthSplit::of(
      ceil_div(p.depth, kernel.stage_depth), tiles,
      blocks_at_once(context, kernel.function, kernel.threads, kernel.shared_floats), tiling.parts);
  const Scratch<float> partial(context.workspace(), split.parts > 1 ? split.parts * p.size() : 0);
  launch(context, kernel.function, {dim3(tiles, split.parts), kernel.threads, kernel.shared_floats},
         p, split, partial.data());
  if (split.parts > 1) add_parts(context, p, partial.data(), split.parts);
}

template <const auto& Kinds, class Problem>
void multiply(Context& context, const Problem& p, const Tiling& tiling) {
  multiply_by(tile_kernel_for<Kinds, Problem>(tiling.tile), context, p, tiling);
}

}  // namespace parsimony::cuda
