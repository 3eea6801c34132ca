// The one tile product behind convolution and distances: c[i, j] = sum_d a[i, d] * b[j, d].
//
// A block computes one tile of c. It streams both operands through three stages of shared memory
// with cp.async, so two stages are in flight while the third is multiplied. A warp keeps its part
// of the tile in registers and multiplies on the tensor cores, or with plain FMAs.
//
// Operands are never stored as matrices. A source says where an element is, in two halves so that
// the half that stays the same through the loop is worked out once:
//
//   Place line(group, i), Place cell(j)     j is the contiguous index
//   const T* at(Place, Place)               null for a zero
//   const T* data                           any valid address
//   bool vectors                            cells come in aligned fours
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/product/tile_layout.h"

namespace parsimony::cuda {

// What makes the products. `three_pass`, which is mma on two halves of each factor, has float32
// accuracy, as `fma` has.
enum class Multiplier { three_pass, mma, wgmma, fma };

inline bool can_multiply_by(Multiplier multiplier, const Context& context) {
  if (multiplier == Multiplier::wgmma) return context.may_use_tf32(FastPath::wgmma);
  if (multiplier == Multiplier::mma) return context.has_tf32_mma();
  return multiplier == Multiplier::fma || (context.has_mma() && !context.has_tf32_mma());
}

inline std::string name_of(Multiplier multiplier) {
  return std::array{"mma-fp32", "mma", "wgmma", "fma"}[static_cast<int>(multiplier)];
}

// A card that needs FMAs has no asynchronous copies either, and hides its loads by holding more
// blocks instead.
template <Multiplier M>
inline constexpr int stages = M == Multiplier::fma ? 2 : 3;

template <int Rows, int Columns, int WarpRows, int WarpColumns>
struct Tile {
  static constexpr int in_flight = 0;  // stages whose products run on past a barrier
  static constexpr int rows = Rows, columns = Columns;
  static constexpr int warps_across = Columns / WarpColumns;
  static constexpr int threads = Rows / WarpRows * warps_across * warp_size;
  // A thread holds elements of this many rows and columns.
  static constexpr int thread_rows = WarpRows / 8, thread_columns = WarpColumns / 4;

  __device__ static int warp_row() { return warp_id() / warps_across * WarpRows; }
  __device__ static int warp_column() { return warp_id() % warps_across * WarpColumns; }
  // Where the thread's row i and column j are in the tile.
  __device__ static int row(int i) { return warp_row() + 8 * i + lane_id() / 4; }
  __device__ static int column(int j) {
    return warp_column() + j / 2 * 8 + lane_id() % 4 * 2 + j % 2;
  }

  struct Sums {
    float blocks[WarpRows / 16][WarpColumns / 8][4] = {};

    __device__ float& operator()(int i, int j) { return blocks[i / 2][j / 2][i % 2 * 2 + j % 2]; }
  };
};

// A source, and which of its indices the product sums over.
template <class Source, Contiguous Along>
struct Operand : Source {
  template <int Extent>
  using Layout = TileLayout<Extent, Along>;
};
template <class Source>
using SumOverCells = Operand<Source, Contiguous::depth>;
template <class Source>
using SumOverLines = Operand<Source, Contiguous::outer>;

// A source whose element is at the sum of two offsets, each negative when out of range.
template <class T>
struct SeparableSource {
  using Place = int;
  const T* data;
  bool vectors;

  __device__ const T* at(Place line, Place cell) const {
    return (line | cell) < 0 ? nullptr : data + line + cell;
  }
};

template <class T>
struct MatrixOf : SeparableSource<T> {
  using Place = int;
  int lines, cells, line_stride, group_stride;

  static MatrixOf of(const T* data, int lines, int cells, int line_stride, int group_stride = 0) {
    return {{data, packs_of_four(cells | line_stride | group_stride, data)},
            lines,
            cells,
            line_stride,
            group_stride};
  }
  __device__ Place line(int group, int i) const {
    return i < lines ? group * group_stride + i * line_stride : -1;
  }
  __device__ Place cell(int j) const { return j < cells ? j : -1; }
};
using Matrix = MatrixOf<float>;

// Copies one operand's stages. A thread moves the same four cells of every few lines.
template <class Source, int Extent, int Threads>
class StageLoader {
 public:
  using Layout = typename Source::template Layout<Extent>;

  __device__ StageLoader(const Source& source, int group, int first_outer)
      : source_(source), group_(group) {
#pragma unroll
    for (int i = 0; i < fixed_count; ++i)
      fixed_[i] = Layout::by_depth ? source.line(group, first_outer + my_line(i))
                                   : source.cell(first_outer + my_cell() + i);
  }

  __device__ void start(float* stage, int first_depth) const {
    if (source_.vectors) return copy<4>(stage, first_depth, 0);
#pragma unroll
    for (int cell = 0; cell < 4; ++cell) copy<1>(stage, first_depth, cell);
  }

 private:
  static constexpr int threads_per_line = Layout::cells / 4,
                       lines_at_once = Threads / threads_per_line;
  static constexpr int my_lines = Layout::lines / lines_at_once,
                       fixed_count = Layout::by_depth ? my_lines : 4;
  static_assert(Layout::lines % lines_at_once == 0);

  __device__ static int my_line(int i) {
    return thread_id() / threads_per_line + i * lines_at_once;
  }
  __device__ static int my_cell() { return thread_id() % threads_per_line * 4; }

  template <int Floats>
  __device__ void copy(float* stage, int first_depth, int cell) const {
#pragma unroll
    for (int i = 0; i < my_lines; ++i) {
      decltype(source_.data) from;
      if constexpr (Layout::by_depth) {
        from = source_.at(fixed_[i], source_.cell(first_depth + my_cell() + cell));
      } else {
        from = source_.at(source_.line(group_, first_depth + my_line(i)), fixed_[cell]);
      }
      copy_async<Floats>(stage + Layout::place(my_line(i), my_cell() + cell),
                         from ? from : source_.data, from != nullptr);
    }
  }

  const Source& source_;
  int group_;
  typename Source::Place fixed_[fixed_count];
};

// One operand's stage, once it has arrived.
template <class Layout>
struct Stage {
  const float* values;

  // This lane's four depths of outer first + lane / 4.
  __device__ Pack<4> fragment(int first) const {
    return four(first + lane_id() / 4, lane_id() % 4 * 4);
  }
  __device__ Pack<4> four(int outer, int depth) const {
    const auto at = [&](int i) { return values + Layout::at(outer, depth + i); };
    return Layout::by_depth ? load<Pack<4>>(at(0)) : Pack<4>{{*at(0), *at(1), *at(2), *at(3)}};
  }
};

// A fragment as TF32 numbers. high + low is the float32 value to 22 bits.
struct Split {
  std::uint32_t high[4], low[4];

  Split() = default;
  __device__ explicit Split(const Pack<4>& fragment) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      high[i] = round_for_mma(fragment[i]);
      low[i] = round_for_mma(fragment[i] - __uint_as_float(high[i]));
    }
  }
};

// c[16 x 8] += a[16 x 16] * b[8 x 16], with a's rows in two halves.
__device__ inline void multiply_block(float (&c)[4], const std::uint32_t (&top)[4],
                                      const std::uint32_t (&bottom)[4],
                                      const std::uint32_t (&b)[4]) {
  mma(c, {top[0], bottom[0], top[1], bottom[1]}, {b[0], b[1]});
  mma(c, {top[2], bottom[2], top[3], bottom[3]}, {b[2], b[3]});
}

// A thread works out its own sums, four depths at a time. The four lanes that share a row start at
// different depths, which puts their columns on different banks.
template <class Shape, class A, class B>
__device__ void multiply_plainly(typename Shape::Sums& sums, const A& a_stage, const B& b_stage) {
#pragma unroll 1
  for (int turn = 0; turn < stage_depth / 4; ++turn) {
    const int depth = (turn + lane_id()) % 4 * 4;
    Pack<4> a[Shape::thread_rows];
#pragma unroll
    for (int i = 0; i < Shape::thread_rows; ++i) a[i] = a_stage.four(Shape::row(i), depth);
#pragma unroll
    for (int j = 0; j < Shape::thread_columns; ++j) {
      const Pack<4> b = b_stage.four(Shape::column(j), depth);
#pragma unroll
      for (int i = 0; i < Shape::thread_rows; ++i)
        sums(i, j) = sums(i, j) + a[i][0] * b[0] + a[i][1] * b[1] + a[i][2] * b[2] + a[i][3] * b[3];
    }
  }
}

template <class Shape, Multiplier M, class A, class B>
__device__ void multiply_on_tensor_cores(typename Shape::Sums& sums, const A& a_stage,
                                         const B& b_stage) {
  Split a[Shape::thread_rows];
#pragma unroll
  for (int i = 0; i < Shape::thread_rows; ++i)
    a[i] = Split(a_stage.fragment(Shape::warp_row() + 8 * i));
#pragma unroll
  for (int n = 0; n < Shape::thread_columns / 2; ++n) {
    const Split b(b_stage.fragment(Shape::warp_column() + 8 * n));
#pragma unroll
    for (int m = 0; m < Shape::thread_rows / 2; ++m) {
      const Split &top = a[2 * m], &bottom = a[2 * m + 1];
      if constexpr (M == Multiplier::mma) {
        multiply_block(sums.blocks[m][n], top.high, bottom.high, b.high);
      } else {
        // Tensor cores truncate as they add, which would bias a long sum; so they add one stage.
        float part[4] = {};
        multiply_block(part, top.low, bottom.low, b.high);
        multiply_block(part, top.high, bottom.high, b.low);
        multiply_block(part, top.high, bottom.high, b.high);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums.blocks[m][n][i] += part[i];
      }
    }
  }
}

// The part of a product that one block does.
struct TilePosition {
  int group, row, column;
  int first_stage, end_stage;
};

// Into as many parts as DepthSplit's estimate says, into half as many, or into twice as many.
enum class Parts { estimated, fewer, more };

inline std::string suffix_of(Parts parts) {
  return std::array{"", "-fewer-parts", "-more-parts"}[static_cast<int>(parts)];
}

// Whether a product has so few tiles, and is so deep, that its split is worth measuring.
inline bool may_split(const Context& context, Index tiles, int depth) {
  return tiles < 2 * context.multiprocessors() && depth >= 512;
}

// How a product's depth is shared among blocks when its tiles alone would leave the GPU idle.
struct DepthSplit {
  int total_stages, parts;

  // Blocks run in waves of `at_once`, and a wave takes as long if it is nearly empty. A part also
  // costs about four stages' time, to fill its pipeline and to have its sums added.
  static DepthSplit of(int total_stages, Index tiles, int at_once, Parts choice) {
    const auto cost = [&](int parts) {
      return ceil_div<Index>(tiles * parts, at_once) * (ceil_div(total_stages, parts) + 4);
    };
    int best = 1;
    for (int parts = 2;
         tiles < at_once && tiles * parts <= 3 * at_once && 4 * parts <= total_stages; ++parts) {
      if (1.02 * cost(parts) < cost(best)) best = parts;
    }
    if (choice == Parts::fewer) best = std::max(best / 2, 1);
    if (choice == Parts::more) best = std::max(std::min(2 * best, total_stages / 2), 1);
    return {total_stages, best};
  }
  __device__ int start(int part) const {
    return static_cast<int>(Index{total_stages} * part / parts);
  }
};

template <class Shape, class A, class B>
inline constexpr int stage_floats =
    A::template Layout<Shape::rows>::size + B::template Layout<Shape::columns>::size;

// Needs stages * stage_floats of dynamic shared memory, and leaves it free for other uses.
// observe(a_stage, b_stage) sees each stage too.
template <class Shape, Multiplier M, class A, class B, class Observer>
__device__ __forceinline__ typename Shape::Sums multiply_tile(const A& a, const B& b,
                                                              const TilePosition& at,
                                                              Observer&& observe) {
  const StageLoader<A, Shape::rows, Shape::threads> a_loader(a, at.group, at.row);
  const StageLoader<B, Shape::columns, Shape::threads> b_loader(b, at.group, at.column);
  using ALayout = typename decltype(a_loader)::Layout;
  using BLayout = typename decltype(b_loader)::Layout;
  const auto buffer = [](int stage) {
    return dynamic_shared() + stage % stages<M> * stage_floats<Shape, A, B>;
  };

  typename Shape::Sums sums;
  // The first rounds only load: the copies run stages - 1 ahead of the multiplication.
#pragma unroll 1
  for (int next = at.first_stage; next < at.end_stage + stages<M> - 1; ++next) {
    const int stage = next - (stages<M> - 1);
    wait_for_copies<stages<M> - 2>();
    __syncthreads();  // everyone's part of `stage` is here, and no one still reads next's buffer
    if (next < at.end_stage) {
      a_loader.start(buffer(next), next * stage_depth);
      b_loader.start(buffer(next) + ALayout::size, next * stage_depth);
    }
    commit_copies();
    if (stage < at.first_stage) continue;
    const Stage<ALayout> a_stage{buffer(stage)};
    const Stage<BLayout> b_stage{buffer(stage) + ALayout::size};
    if constexpr (M == Multiplier::fma) {
      multiply_plainly<Shape>(sums, a_stage, b_stage);
    } else {
      multiply_on_tensor_cores<Shape, M>(sums, a_stage, b_stage);
    }
    observe(a_stage, b_stage);
  }
  __syncthreads();
  return sums;
}

}  // namespace parsimony::cuda
