// A whole product of two sources: picks a tile, and splits the depth when tiles are few.
//
// An output says where results go: float* at(group, row, column), float bias(group, column), and
// `pairs` if even columns are aligned and next to their successors.
#pragma once

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/tile_product.cuh"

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

// The grid is (tiles down x tiles across x groups, parts of the depth). With several parts, each
// goes to its own copy of the result in `partial`.
template <class Shape, Precision P, class Problem>
__global__ void __launch_bounds__(Shape::threads)
    product_kernel(const __grid_constant__ Problem p, DepthSplit split, float* partial) {
  // Neighbouring blocks share their rows, so that those come from L2.
  const int across = ceil_div(p.columns, Shape::columns), down = ceil_div(p.rows, Shape::rows);
  const int tile = static_cast<int>(blockIdx.x), part = static_cast<int>(blockIdx.y);
  const TilePosition at{tile / across / down, tile / across % down * Shape::rows,
                        tile % across * Shape::columns, split.start(part), split.start(part + 1)};
  auto sums = multiply_tile<Shape, P>(p.a, p.b, at, [](const auto&, const auto&) {});

  const bool whole = split.parts == 1;
  const bool pairs = whole ? p.output.pairs : p.columns % 2 == 0;
  const auto address = [&](int row, int column) {
    return whole
               ? p.output.at(at.group, row, column)
               : partial + part * p.size() + (Index{at.group} * p.rows + row) * p.columns + column;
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
void multiply_in(Context& context, const Problem& p) {
  const Index tiles =
      Index{p.groups} * ceil_div(p.rows, Shape::rows) * ceil_div(p.columns, Shape::columns);
  const DepthSplit split = DepthSplit::of(p.depth, tiles, 2 * context.multiprocessors());
  const Scratch<float> scratch(context.workspace(), split.parts > 1 ? split.parts * p.size() : 0);
  float* const partial = scratch.data();
  launch(context, product_kernel<Shape, P, Problem>,
         {dim3(tiles, split.parts), Shape::threads,
          stages * stage_floats<Shape, decltype(p.a), decltype(p.b)>},
         p, split, partial);
  if (split.parts == 1) return;

  const Divisor by_columns(p.columns), by_rows(p.rows);
  sum_columns(
      context, split.parts, p.size(),
      [=, size = p.size()] __device__(int part, Index i) { return partial[part * size + i]; },
      [=, output = p.output] __device__(Index i, float sum) {
        const auto [line, column] = by_columns.divide(static_cast<int>(i));
        const auto [group, row] = by_rows.divide(line);
        *output.at(group, row, column) = sum + output.bias(group, column);
      });
}

// In fp32 a stage has three times the arithmetic for its loads, so the narrow tile is enough.
template <class Problem>
void multiply(Context& context, const Problem& p) {
  if (context.precision() == Precision::fp32)
    return multiply_in<NarrowTile, Precision::fp32>(context, p);
  if (p.columns > 64) return multiply_in<WideTile, Precision::tf32>(context, p);
  multiply_in<NarrowTile, Precision::tf32>(context, p);
}

}  // namespace parsimony::cuda
