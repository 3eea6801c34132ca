// A whole product of two sources: picks a tile, and splits the depth when tiles are few.
//
// An output says where results go: float* at(group, row, column), float bias(group, column), and
// `pairs` if even columns are aligned and next to their successors.
#pragma once

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/wgmma_tile.cuh"

namespace parsimony::cuda {

// A warp's 64 x 64 needs one shared load per four mma steps, which keeps the tensor cores fed.
using WideTile = Tile<128, 128, 64, 64>;
using NarrowTile = Tile<128, 32, 32, 32>;

template <class A, class B, class Output>
struct Product {
  int groups, rows, columns, depth;
  A a;
  B b;
  Output output;

  PARSIMONY_HD Index size() const { return Index{groups} * rows * columns; }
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

// With several parts of the depth, each goes to its own copy of the result in `partial`.
template <class Shape, class Problem>
__device__ __forceinline__ void store_tile(const Problem& p, const TilePosition& at,
                                           typename Shape::Sums& sums, float* partial) {
  const bool whole = gridDim.y == 1;
  const bool pairs = whole ? p.output.pairs : p.columns % 2 == 0;
  const auto address = [&](int row, int column) {
    return whole ? p.output.at(at.group, row, column)
                 : partial + blockIdx.y * p.size() + (Index{at.group} * p.rows + row) * p.columns +
                       column;
  };
  const auto bias = [&](int column) {
    return whole && column < p.columns ? p.output.bias(at.group, column) : 0;
  };
#pragma unroll
  for (int j = 0; j < Shape::thread_columns; j += 2) {
    const int column = at.column + Shape::column(j);
    const float left_bias = bias(column), right_bias = bias(column + 1);
#pragma unroll
    for (int i = 0; i < Shape::thread_rows; ++i) {
      const int row = at.row + Shape::row(i);
      if (row >= p.rows || column >= p.columns) continue;
      const Pack<2> pair{{sums(i, j) + left_bias, sums(i, j + 1) + right_bias}};
      if (pairs) {
        store(address(row, column), pair);
      } else {
        *address(row, column) = pair[0];
        if (column + 1 < p.columns) *address(row, column + 1) = pair[1];
      }
    }
  }
}

template <class Shape, Precision P, class Problem>
__global__ void __launch_bounds__(Shape::threads)
    product_kernel(const __grid_constant__ Problem p, DepthSplit split, float* partial) {
  const TilePosition at = position_of_block<Shape>(p, split);
  auto sums = multiply_tile<Shape, P>(p.a, p.b, at, [](const auto&, const auto&) {});
  store_tile<Shape>(p, at, sums, partial);
}

template <class Shape, class Problem>
__global__ void __launch_bounds__(Shape::threads, 1)
    wgmma_product_kernel(const __grid_constant__ Problem p, DepthSplit split, float* partial) {
  if (!compiled_with_wgmma()) return;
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
        *output.at(group, row, column) = sum + output.bias(group, column);
      });
}

struct TileNeeds {
  int stage_depth, shared_floats, blocks_per_multiprocessor;
};

template <class Shape, class Problem>
void launch_tiles(Context& context, void (*kernel)(Problem, DepthSplit, float*), const Problem& p,
                  const TileNeeds& needs) {
  const Index tiles =
      Index{p.groups} * ceil_div(p.rows, Shape::rows) * ceil_div(p.columns, Shape::columns);
  const DepthSplit split =
      DepthSplit::of(ceil_div(p.depth, needs.stage_depth), tiles,
                     needs.blocks_per_multiprocessor * context.multiprocessors());
  const Scratch<float> partial(context.workspace(), split.parts > 1 ? split.parts * p.size() : 0);
  launch(context, kernel,
         {dim3(tiles, split.parts), Shape::threads, static_cast<std::size_t>(needs.shared_floats)},
         p, split, partial.data());
  if (split.parts > 1) add_parts(context, p, partial.data(), split.parts);
}

template <class Shape, Precision P, class Problem>
void multiply_in(Context& context, const Problem& p) {
  launch_tiles<Shape>(context, product_kernel<Shape, P, Problem>, p,
                      {stage_depth, stages * stage_floats<Shape, decltype(p.a), decltype(p.b)>,
                       Shape::columns > 32 ? 2 : 4});
}

// In fp32 a stage has three times the arithmetic for its loads, so the narrow tile is enough.
template <class Problem>
void multiply(Context& context, const Problem& p) {
  if (context.precision() == Precision::fp32)
    return multiply_in<NarrowTile, Precision::fp32>(context, p);
  if (p.columns > 64) return multiply_in<WideTile, Precision::tf32>(context, p);
  multiply_in<NarrowTile, Precision::tf32>(context, p);
}

// Whether a product is large enough for a tile of 256 rows to a multiprocessor.
inline bool suits_wgmma(const Context& context, int groups, int rows, int columns, int depth) {
  return context.may_use_tf32(FastPath::wgmma) && columns >= 48 && rows >= 128 &&
         1.0 * groups * rows * columns * depth >= 1.6e7;
}

template <int Columns, class Problem>
void multiply_with_wgmma_in(Context& context, const Problem& p) {
  using Shape = WarpgroupTile<2, Columns, 4>;
  launch_tiles<Shape>(context, wgmma_product_kernel<Shape, Problem>, p,
                      {Shape::depth, warpgroup_shared_floats<Shape, decltype(p.a)>, 1});
}

// Both sources must have `vectors`, and b must be contiguous in depth.
template <class Problem>
void multiply_with_wgmma(Context& context, const Problem& p) {
  if (p.columns <= 64) return multiply_with_wgmma_in<64>(context, p);
  if (round_up(p.columns, 96) < round_up(p.columns, 128))
    return multiply_with_wgmma_in<96>(context, p);
  multiply_with_wgmma_in<128>(context, p);
}

}  // namespace parsimony::cuda
