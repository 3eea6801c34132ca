// The tile product in bfloat16: c[i, j] = sum_d a[i, d] * b[j, d], with float32 sums.
//
// A stage is 64 deep, and lies in shared memory as swizzled lines of 128 bytes (wgmma_layout.h),
// which suits both ldmatrix with mma and Hopper's wgmma. A line is a row's 64 depths. For sources
// that are summed over their lines it is transposed: 64 rows at one depth. Both kinds of tensor
// core transpose such an operand as they read it. Sources must come in aligned eights.
#pragma once

#include "kernels/cuda/product/wgmma_tile.cuh"

namespace parsimony::cuda {

inline constexpr int bf16_depth = 2 * swizzled_depth;

// A thread holds two neighbouring columns of each block of 8. If line j of b is column
// spread_column(j), its columns of four blocks are eight neighbours, and leave in one store.
__device__ constexpr int spread_column(int j) {
  return j / 32 * 32 + j % 8 / 2 * 8 + j % 32 / 8 * 2 + j % 2;
}

// Copies one operand's stages. Eight neighbouring threads copy a line.
template <class Source, int Extent, int Threads, bool Spread>
class Bf16Loader {
 public:
  static constexpr bool transposed = !Source::template Layout<Extent>::by_depth;
  static constexpr int words = Extent * swizzled_depth;

  // Of the 8 values from that outer and depth on.
  __device__ static int word_at(int outer, int depth) {
    return transposed ? swizzled(outer / 64 * bf16_depth + depth, outer % 64 / 2)
                      : swizzled(outer, depth / 2);
  }

  __device__ Bf16Loader(const Source& source, int group, int first_outer)
      : source_(source), group_(group) {
#pragma unroll
    for (int i = 0; i < fixed_count; ++i) {
      fixed_[i] =
          transposed
              ? source.cell(first_outer + 64 * i + my_cell())
              : source.line(group, first_outer + (Spread ? spread_column(my_line(i)) : my_line(i)));
    }
  }

  __device__ void start(float* stage, int first_depth) const {
#pragma unroll
    for (int n = 0; n < (transposed ? bf16_depth / lines_at_once : 1); ++n) {
      const auto moving = transposed ? source_.line(group_, first_depth + my_line(n))
                                     : source_.cell(first_depth + my_cell());
#pragma unroll
      for (int i = 0; i < fixed_count; ++i) {
        const Bf16* const from =
            transposed ? source_.at(moving, fixed_[i]) : source_.at(fixed_[i], moving);
        copy_async<4>(stage + (transposed ? word_at(64 * i + my_cell(), my_line(n))
                                          : word_at(my_line(i), my_cell())),
                      reinterpret_cast<const float*>(from ? from : source_.data), from != nullptr);
      }
    }
  }

  // For mma: 16 outers by 16 depths, as four blocks of 8 x 8. The outers change first for `a`, and
  // the depths for `b`.
  template <bool OutersFirst>
  __device__ static void load_square(std::uint32_t (&to)[4], const float* stage, int outer,
                                     int depth) {
    const int block = lane_id() / 8, line = lane_id() % 8;
    outer += (OutersFirst ? block % 2 : block / 2) * 8;
    depth += (OutersFirst ? block / 2 : block % 2) * 8;
    load_blocks<transposed>(
        to, stage + (transposed ? word_at(outer, depth + line) : word_at(outer + line, depth)));
  }
  // For wgmma: 16 depths, from an outer that is a multiple of 64.
  __device__ static std::uint64_t name(const float* stage, int outer, int depth) {
    const std::uint32_t address = shared_address(stage + word_at(outer, depth));
    return transposed ? transposed_descriptor(address, bf16_depth * 128) : descriptor(address);
  }

 private:
  static constexpr int lines_at_once = Threads / 8,
                       fixed_count = Extent / (transposed ? 64 : lines_at_once);

  __device__ static int my_line(int i) { return thread_id() / 8 + i * lines_at_once; }
  __device__ static int my_cell() { return thread_id() % 8 * 8; }

  const Source& source_;
  int group_;
  typename Source::Place fixed_[fixed_count];
};

template <Multiplier M, int Rows, int Columns, bool Overlapped>
using Bf16Tile =
    std::conditional_t<M == Multiplier::wgmma,
                       WarpgroupTile<Rows / 128, Columns, Rows == 256 ? 4 : 3, Overlapped>,
                       Tile<Rows, Columns, Columns == 64 ? 32 : 64, 32>>;

template <class Shape>
inline constexpr int bf16_buffers = Shape::rows == 256 ? 4 : 3;

// With room to start on a multiple of 1024 bytes.
template <class Shape>
inline constexpr int bf16_shared_floats =
    bf16_buffers<Shape>*(Shape::rows + Shape::columns) * swizzled_depth + 256;

template <class Shape, class ALoader, class BLoader>
__device__ __forceinline__ void multiply_stage_by_warps(typename Shape::Sums& sums,
                                                        const float* a_stage,
                                                        const float* b_stage) {
#pragma unroll
  for (int depth = 0; depth < bf16_depth; depth += 16) {
    std::uint32_t a[Shape::thread_rows / 2][4];
#pragma unroll
    for (int m = 0; m < Shape::thread_rows / 2; ++m)
      ALoader::template load_square<true>(a[m], a_stage, Shape::warp_row() + 16 * m, depth);
#pragma unroll
    for (int n = 0; n < Shape::thread_columns / 2; n += 2) {
      std::uint32_t b[4];
      BLoader::template load_square<false>(b, b_stage, Shape::warp_column() + 8 * n, depth);
#pragma unroll
      for (int m = 0; m < Shape::thread_rows / 2; ++m) {
        mma_bf16(sums.blocks[m][n], a[m], {b[0], b[1]});
        mma_bf16(sums.blocks[m][n + 1], a[m], {b[2], b[3]});
      }
    }
  }
}

template <class Shape, class ALoader, class BLoader>
__device__ __forceinline__ void start_stage_by_warpgroups(typename Shape::Sums& sums,
                                                          const float* a_stage,
                                                          const float* b_stage) {
  begin_wgmma();
#pragma unroll
  for (int n = 0; n < bf16_depth / 16 * Shape::halves; ++n) {
    const int depth = n / Shape::halves * 16, half = n % Shape::halves;
    wgmma_bf16<ALoader::transposed>(
        sums.blocks[half], ALoader::name(a_stage, Shape::warpgroup_row() + 64 * half, depth),
        BLoader::name(b_stage, 0, depth));
  }
  commit_wgmma();
}

// If the operands are not transposed, the sums' column j is spread_column(j).
template <class Shape, Multiplier M, class A, class B>
__device__ __forceinline__ typename Shape::Sums multiply_bf16_tile(const A& a, const B& b,
                                                                   const TilePosition& at) {
  using ALoader = Bf16Loader<A, Shape::rows, Shape::threads, false>;
  using BLoader = Bf16Loader<B, Shape::columns, Shape::threads, true>;
  static_assert(ALoader::transposed == BLoader::transposed);
  constexpr int buffers = bf16_buffers<Shape>, ahead = buffers - 1 - Shape::in_flight;
  const ALoader a_loader(a, at.group, at.row);
  const BLoader b_loader(b, at.group, at.column);
  float* const memory = dynamic_shared() + -shared_address(dynamic_shared()) % 1024 / 4;
  const auto buffer = [&](int stage) {
    return memory + stage % buffers * (ALoader::words + BLoader::words);
  };
  const auto start_copies = [&](int stage) {
    if (stage < at.end_stage) {
      a_loader.start(buffer(stage), stage * bf16_depth);
      b_loader.start(buffer(stage) + ALoader::words, stage * bf16_depth);
    }
    commit_copies();
  };

  typename Shape::Sums sums;
  // Otherwise ptxas moves the zeros about after the loop, and so waits for every single product.
  if constexpr (Shape::in_flight > 0) pin_all(sums);
#pragma unroll 1
  for (int i = 0; i < ahead; ++i) start_copies(at.first_stage + i);
#pragma unroll 1
  for (int stage = at.first_stage; stage < at.end_stage; ++stage) {
    wait_for_copies<ahead - 1>();
    if (M == Multiplier::wgmma) publish_to_wgmma();
    __syncthreads();  // this stage is here, and every warp has left the next copies' buffer
    const float *const a_stage = buffer(stage), *const b_stage = a_stage + ALoader::words;
    if constexpr (M == Multiplier::wgmma) {
      start_stage_by_warpgroups<Shape, ALoader, BLoader>(sums, a_stage, b_stage);
      start_copies(stage + ahead);
      wait_for_sums<Shape::in_flight>(sums);
    } else {
      start_copies(stage + ahead);
      multiply_stage_by_warps<Shape, ALoader, BLoader>(sums, a_stage, b_stage);
    }
  }
  if constexpr (Shape::in_flight > 0) wait_for_sums<0>(sums);
  return sums;
}

}  // namespace parsimony::cuda
