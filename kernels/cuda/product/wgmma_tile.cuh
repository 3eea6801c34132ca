// The tile product of tile_product.cuh on Hopper's wgmma, for the same sources.
//
// A block is two warpgroups, and each computes `Halves` blocks of 64 x Columns. Stages are 32 deep
// and arrive by cp.async, 16 bytes at a time. b must be contiguous in depth. An `a` that is not
// goes through registers, since the tensor cores cannot transpose TF32.
//
// The plain loop waits for a stage's products before it meets the other warpgroup, so the tensor
// cores stand idle at each barrier. An `Overlapped` one leaves them running until it has issued the
// next stage's. Their buffer is then free one turn later, so its copies run one stage less ahead.
#pragma once

#include "kernels/cuda/product/tile_product.cuh"
#include "kernels/cuda/product/wgmma_layout.h"
#include "kernels/cuda/product/wgmma_ptx.cuh"

namespace parsimony::cuda {

// A warp holds 16 rows of each half, and its sums lie as those of a Tile do.
template <int Halves, int Columns, int Buffers, bool Overlapped = false>
struct WarpgroupTile : Tile<128 * Halves, Columns, 16 * Halves, Columns> {
  static constexpr int halves = Halves, buffers = Buffers, depth = swizzled_depth;
  static constexpr int in_flight = Overlapped ? 1 : 0;

  __device__ static int warpgroup_row() { return warp_id() / 4 * 64 * Halves; }
  __device__ static int row(int i) {
    return warpgroup_row() + i / 2 * 64 + warp_id() % 4 * 16 + i % 2 * 8 + lane_id() / 4;
  }
};

template <class Sums>
__device__ __forceinline__ void pin_all(Sums& sums) {
#pragma unroll
  for (auto& half : sums.blocks) pin(half);
}

// After it only the newest `Pending` stages' products are running.
template <int Pending, class Sums>
__device__ __forceinline__ void wait_for_sums(Sums& sums) {
  wait_for_wgmma<Pending>();
  if (Pending == 0) pin_all(sums);
}

// Copies one operand's stages. Eight neighbouring threads copy 128 bytes of a line.
template <class Source, int Extent>
class WarpgroupLoader {
 public:
  static constexpr bool by_depth = Source::template Layout<Extent>::by_depth;
  // By outer, the padding puts lane 4 g + t of a fragment on bank 8 t + g.
  static constexpr int pitch = Extent + 8, size = (by_depth ? Extent : pitch) * swizzled_depth;

  __device__ static int at(int outer, int depth) {
    return by_depth ? swizzled(outer, depth) : depth * pitch + outer;
  }

  // stage + at(outer, 4 * four + lane % 4). With the stage inside the swizzle, the compiler cannot
  // keep all eight offsets in registers, which are short.
  __device__ static int lanes_value(int stage, int outer, int four) {
    return by_depth ? (stage + at(outer, lane_id() % 4)) ^ 4 * four
                    : stage + at(outer, 4 * four + lane_id() % 4);
  }

  __device__ WarpgroupLoader(const Source& source, int group, int first_outer)
      : source_(source), group_(group) {
#pragma unroll
    for (int i = 0; i < copies; ++i)
      fixed_[i] = by_depth ? source.line(group, first_outer + 32 * i + my_line())
                           : source.cell(first_outer + 32 * i + my_cell());
  }

  __device__ void start(float* stage, int first_depth) const {
    const auto moving = by_depth ? source_.cell(first_depth + my_cell())
                                 : source_.line(group_, first_depth + my_line());
    float* const to = stage + (by_depth ? at(my_line(), my_cell()) : at(my_cell(), my_line()));
#pragma unroll
    for (int i = 0; i < copies; ++i) {
      const auto* from = by_depth ? source_.at(fixed_[i], moving) : source_.at(moving, fixed_[i]);
      copy_async<4>(to + at(32 * i, 0), from ? from : source_.data, from != nullptr);
    }
  }

 private:
  static constexpr int copies = Extent / 32;

  __device__ static int my_line() { return thread_id() / 8; }
  __device__ static int my_cell() { return thread_id() % 8 * 4; }

  const Source& source_;
  int group_;
  typename Source::Place fixed_[copies];
};

template <class Shape, class A>
inline constexpr int warpgroup_stage_floats =
    WarpgroupLoader<A, Shape::rows>::size + Shape::columns* swizzled_depth;

// With room to start on a multiple of 1024 bytes.
template <class Shape, class A>
inline constexpr int warpgroup_shared_floats =
    Shape::buffers* warpgroup_stage_floats<Shape, A> + 256;

// An observer may look at the operands as they pass. One that wants a's values has them go through
// registers: see_a(the thread's row i, a value) returns the value as TF32.
struct NoObserver {
  static constexpr bool wants_a = false;
  __device__ static std::uint32_t see_a(int, float value) { return __float_as_uint(value); }
  __device__ static void see_b(const float*) {}
};

template <class Shape, class A, class B, class Observer>
__device__ __forceinline__ typename Shape::Sums multiply_by_warpgroups(const A& a, const B& b,
                                                                       const TilePosition& at,
                                                                       Observer& observer) {
  using ALoader = WarpgroupLoader<A, Shape::rows>;
  constexpr int steps = Shape::depth / 8;
  constexpr bool a_in_registers = Observer::wants_a || !ALoader::by_depth;
  static_assert(!a_in_registers || Shape::in_flight == 0,
                "a running product still reads its registers");
  constexpr int ahead = Shape::buffers - 1 - Shape::in_flight;
  const ALoader a_loader(a, at.group, at.row);
  const WarpgroupLoader<B, Shape::columns> b_loader(b, at.group, at.column);
  float* const memory = dynamic_shared() + -shared_address(dynamic_shared()) % 1024 / 4;
  const auto buffer = [&](int stage) {
    return memory + stage % Shape::buffers * warpgroup_stage_floats<Shape, A>;
  };
  const auto start_copies = [&](int stage) {
    if (stage < at.end_stage) {
      a_loader.start(buffer(stage), stage * Shape::depth);
      b_loader.start(buffer(stage) + ALoader::size, stage * Shape::depth);
    }
    commit_copies();
  };

  typename Shape::Sums sums;
#pragma unroll 1
  for (int i = 0; i < ahead; ++i) start_copies(at.first_stage + i);
#pragma unroll 1
  for (int stage = at.first_stage; stage < at.end_stage; ++stage) {
    wait_for_copies<ahead - 1>();
    publish_to_wgmma();
    __syncthreads();  // this stage is here, and both warpgroups have left the next copies' buffer
    const float *const a_stage = buffer(stage), *const b_stage = a_stage + ALoader::size;
    std::uint32_t fragments[steps][Shape::halves][4];
#pragma unroll
    for (int n = 0; a_in_registers && n < steps * Shape::halves * 4; ++n) {
      const int step = n / 4 / Shape::halves, half = n / 4 % Shape::halves, i = 2 * half + n % 2;
      const int place = ALoader::lanes_value(static_cast<int>(a_stage - memory), Shape::row(i),
                                             2 * step + n % 4 / 2);
      fragments[step][half][n % 4] = observer.see_a(i, load<float>(memory + place));
    }
    begin_wgmma();
#pragma unroll
    for (int n = 0; n < steps * Shape::halves; ++n) {
      const int step = n / Shape::halves, half = n % Shape::halves;
      const auto named = [&](const float* lines) {
        return descriptor(shared_address(lines + 8 * step));
      };
      if constexpr (a_in_registers) {
        wgmma(sums.blocks[half], fragments[step][half], named(b_stage));
      } else {
        wgmma(sums.blocks[half],
              named(a_stage + (Shape::warpgroup_row() + 64 * half) * Shape::depth), named(b_stage));
      }
    }
    commit_wgmma();
    start_copies(stage + ahead);  // the address arithmetic hides behind the products
    observer.see_b(b_stage);
    wait_for_sums<Shape::in_flight>(sums);
  }
  if (Shape::in_flight > 0) wait_for_sums<0>(sums);
  return sums;
}

}  // namespace parsimony::cuda
