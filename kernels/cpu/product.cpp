// A tile of 6 rows by 2 vectors stays in 12 registers. Each step loads two vectors of b and
// broadcasts six values of a for twelve FMAs, which keeps both FMA units busy. AVX-512 has the
// registers for 8 rows, which also divide the usual sizes evenly.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int tile_rows = lanes >= 16 ? 8 : 6;

template <int Height, int Vectors, class Access>
HWY_INLINE void multiply_tile(const Product& p, Index row, int column, Access access) {
  Vec sums[Height][Vectors];
#pragma GCC unroll 16
  for (int at = 0; at < Height * Vectors; ++at) sums[at / Vectors][at % Vectors] = zeros();
  const Index a_row = p.a.row, a_step = p.a.step, b_step = p.b.step;
  for (int run = 0; run < p.runs; ++run) {
    const float* a = p.a.data + row * a_row + run * p.a.run;
    const float* b = p.b.data + run * p.b.run + column;
#pragma GCC unroll 2
    for (int step = p.steps; step > 0; --step, a += a_step, b += b_step) {
      Vec right[Vectors];
      for (int v = 0; v < Vectors; ++v) right[v] = access.load(b + v * lanes);
#pragma GCC unroll 8
      for (int i = 0; i < Height; ++i) {
        const Vec left = splat(a[i * a_row]);
        for (int v = 0; v < Vectors; ++v) sums[i][v] = hn::MulAdd(left, right[v], sums[i][v]);
      }
    }
  }
  // Added last, so that a long depth is summed in two levels and rounds less.
  if (p.start.data) {
    const float* start = p.start.data + row * p.start.row + column;
#pragma GCC unroll 16
    for (int at = 0; at < Height * Vectors; ++at) {
      const int i = at / Vectors, v = at % Vectors;
      sums[i][v] += access.load(start + i * p.start.row + v * lanes);
    }
  }
  float* const c = p.c + row * p.c_row + column;
  const Index c_row = p.c_row;
#pragma GCC unroll 16
  for (int at = 0; at < Height * Vectors; ++at) {
    const int i = at / Vectors, v = at % Vectors;
    access.store(sums[i][v], c + i * c_row + v * lanes);
  }
}

template <int Height, int Vectors, class Access>
HWY_NOINLINE void multiply_tiles(const Product& p, int height, Range rows, int column,
                                 Access access) {
  if (height == Height) {
    for (Index row = rows.begin; row < rows.end; row += Height)
      multiply_tile<Height, Vectors>(p, row, column, access);
  } else if constexpr (Height > 1) {
    multiply_tiles<Height - 1, Vectors>(p, height, rows, column, access);
  }
}

// Tiles differ in height by one at most: 13 rows are 5 + 4 + 4, since a tile of 1 would stall.
template <int Vectors, class Access>
void multiply_panel(const Product& p, int column, Access access) {
  const int tiles = ceil_div(p.rows, tile_rows);
  const int height = p.rows / tiles;
  const int in_taller = p.rows % tiles * (height + 1);
  if (in_taller > 0)
    multiply_tiles<tile_rows, Vectors>(p, height + 1, {0, in_taller}, column, access);
  multiply_tiles<tile_rows, Vectors>(p, height, {in_taller, p.rows}, column, access);
}

}  // namespace

void multiply(const Product& product) {
  int column = 0;
  for (; column + panel_width <= product.columns; column += panel_width)
    multiply_panel<2>(product, column, Whole{});
  for_each_vector(Range{column, product.columns},
                  [&](Index at, auto access) { multiply_panel<1>(product, at, access); });
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
