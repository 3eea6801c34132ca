// What the kernels of direct_conv.h share.
#pragma once

#include "kernels/cuda/conv/direct_conv.h"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

inline constexpr std::uint32_t tf32_one = 0x3F800000;

inline bool is_small_same_convolution(const Context& context, const ConvShape& s) {
  return context.has_tf32_mma() && (s.kernel == 3 || s.kernel == 5) && s.pad == s.kernel / 2 &&
         s.stride == 1 && s.groups == 1 && s.width <= 64 && s.filters % 16 == 0 && s.filters <= 64;
}

inline bool suits_direct(const Context& context, const ConvShape& s) {
  return is_small_same_convolution(context, s) && s.channels % 16 == 0 && s.channels <= 64 &&
         s.width <= 32;
}

// An image cut into bands of whole rows.
struct Bands {
  int rows = 0, count = 0;

  // The fewest bands whose rows `fit`; none if one row does not.
  template <class Fits>
  static Bands of(int height, const Fits& fit) {
    for (int count = 1; count <= height; ++count) {
      if (const int rows = ceil_div(height, count); fit(rows))
        return {rows, ceil_div(height, rows)};
    }
    return {};
  }
};

// A rectangle of pixels in shared memory, `pitch` floats apart, of which `channels` are used.
struct Frame {
  int rows, columns, channels, pitch;
  Divisor by_columns{columns}, by_cells{channels / 4};

  PARSIMONY_HD int size() const { return rows * columns * pitch; }

  // Starts to fill it from the image's pixel (top, left) on, with zeros outside `height` x `width`.
  __device__ void start_copy(float* to, const float* image, int top, int left, int height,
                             int width, int image_channels) const {
    for_each_cell([&](int pixel, int channel) {
      const auto [row, column] = by_columns.divide(pixel);
      const int y = top + row, x = left + column;
      const bool inside = within(y, height) && within(x, width);
      copy_async<4>(to + pixel * pitch + channel,
                    image + (inside ? (y * width + x) * image_channels + channel : 0), inside);
    });
  }
  // Each thread rounds what it copied, so only its own copies need have arrived.
  __device__ void round(float* frame) const {
    for_each_cell([&](int pixel, int channel) {
      float* const cell = frame + pixel * pitch + channel;
      store(cell, rounded(load<Pack<4>>(cell)));
    });
  }

 private:
  template <class Visit>
  __device__ void for_each_cell(const Visit& visit) const {
#pragma unroll 4
    for (int i = thread_id(); i < rows * columns * channels / 4; i += block_threads()) {
      const auto [pixel, cell] = by_cells.divide(i);
      // At this pitch pixels 0 and 2 of each four fill the banks, where 0 and 1 would collide.
      const bool swaps = pitch == 24 && (pixel + 1) % 4 >= 2;
      visit(swaps ? pixel ^ 3 : pixel, 4 * cell);
    }
  }
};

// Numbers the 8 * Blocks columns of neighbouring mma blocks so that a lane's columns of b are
// neighbours, and its results come in fours that fill whole sectors beside its neighbours'.
template <int Blocks>
struct Columns {
  static constexpr int count = 8 * Blocks, packs = Blocks / 2;

  // This lane's column of block 0. That of block j follows j later.
  __device__ static int of_operand() {
    const int g = lane_id() / 4;
    return Blocks == 4 ? g % 2 * 16 + g / 2 * 4 : 2 * g;
  }
  __device__ static int of_result(int pack) { return 16 * pack + lane_id() % 4 * 4; }
  // Those four results, in the blocks' upper or lower 8 rows.
  __device__ static Pack<4> result(const float (&c)[Blocks][4], int lower, int pack) {
    Pack<4> values;
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = c[i % Blocks][2 * lower + pack + i / Blocks];
    return values;
  }
};

// A weight gradient's blocks each leave a line: the weights' gradient and then the bias's.
inline void add_lines(Context& context, const ConvWeightGradient& op, const float* partial,
                      int lines) {
  const Index weights = op.shape.weight_size(), size = weights + op.shape.filters;
  sum_columns(
      context, lines, op.dbias ? size : weights,
      [=] __device__(int line, Index i) { return partial[line * size + i]; },
      [=, dweight = op.dweight, dbias = op.dbias] __device__(Index i, float sum) {
        (i < weights ? dweight[i] : dbias[i - weights]) = sum;
      });
}

}  // namespace parsimony::cuda
