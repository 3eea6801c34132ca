// 5 x 5 convolution by Winograd's F(4 x 4, 5 x 5): 64 products for a 4 x 4 tile of outputs, not
// 400.
//
// Along each axis, with E_n the evaluation of an n-term polynomial at 0, 1, -1, 2, -2, 1/2, -1/2
// and infinity, B the matching transform of 8 inputs, and s a constant per point:
//
//   y = E_4^T [(s E_5 weight) . (B x)]          dweight = E_5^T s sum_tiles [(E_4 dy) . (B x)]
//
// Vectors run across channels. A thread transforms a block of tiles into 64 planes of tiles x
// channels, so that the sum over channels (or tiles) is one tile product per plane.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int points = 8, planes = points * points, taps = 5, tile_side = 4, block_tiles = 24;
constexpr float paired_points[] = {1, 2, 0.5F};
constexpr float point_scale[points] = {1,         -2.0F / 9,  -2.0F / 9,  1.0F / 90,
                                       1.0F / 90, 32.0F / 45, 32.0F / 45, 1};

constexpr float power(float base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

struct TransformInput {  // B
  static constexpr int from = points, to = points;
  static HWY_INLINE void apply(const Vec* x, Vec* out) {
    const auto plus = [](Vec sum, float factor, Vec v) {
      return hn::MulAdd(splat(factor), v, sum);
    };
    const auto pair = [&](int at, Vec even, Vec odd) {
      out[at] = even + odd;
      out[at + 1] = even - odd;
    };
    out[0] = plus(x[0] - x[6], 5.25F, x[4] - x[2]);
    pair(1, plus(x[2] + x[6], -4.25F, x[4]), plus(x[1] + x[5], -4.25F, x[3]));
    const Vec middle = splat(-2.5F) * x[3];
    pair(3, plus(plus(x[6], 0.25F, x[2]), -1.25F, x[4]), plus(plus(middle, 0.5F, x[1]), 2, x[5]));
    pair(5, plus(plus(x[6], 4, x[2]), -5, x[4]), plus(plus(middle, 2, x[1]), 0.5F, x[5]));
    out[7] = plus(x[7] - x[1], 5.25F, x[3] - x[5]);
  }
};

template <int Terms>
struct Evaluate {  // E
  static constexpr int from = Terms, to = points;
  static HWY_INLINE void apply(const Vec* terms, Vec* out) {
    out[0] = terms[0];
#pragma GCC unroll 3
    for (int p = 0; p < 3; ++p) {
      Vec even_odd[2] = {terms[0], splat(paired_points[p]) * terms[1]};
#pragma GCC unroll 3
      for (int i = 2; i < Terms; ++i)
        even_odd[i % 2] = hn::MulAdd(splat(power(paired_points[p], i)), terms[i], even_odd[i % 2]);
      out[1 + 2 * p] = even_odd[0] + even_odd[1];
      out[2 + 2 * p] = even_odd[0] - even_odd[1];
    }
    out[7] = terms[Terms - 1];
  }
};

template <int Terms>
struct Collect {  // E^T
  static constexpr int from = points, to = Terms;
  static HWY_INLINE void apply(const Vec* m, Vec* out) {
    const Vec even_odd[2][3] = {{m[1] + m[2], m[3] + m[4], m[5] + m[6]},
                                {m[1] - m[2], m[3] - m[4], m[5] - m[6]}};
#pragma GCC unroll 5
    for (int i = 0; i < Terms; ++i) {
      const Vec* pairs = even_odd[i % 2];
      out[i] = hn::MulAdd(splat(power(2, i)), pairs[1],
                          hn::MulAdd(splat(power(0.5F, i)), pairs[2], pairs[0]));
    }
    out[0] += m[0];
    out[Terms - 1] += m[7];
  }
};

// Applies T down the columns and then along the rows of a square of vectors.
template <class T, class Read, class Put>
HWY_INLINE void transform_square(const Read& read, const Put& put) {
  Vec half[T::to][T::from];
  Vec in[T::from];
  Vec out[T::to];
  for (int j = 0; j < T::from; ++j) {
#pragma GCC unroll 8
    for (int i = 0; i < T::from; ++i) in[i] = read(i * T::from + j);
    T::apply(in, out);
#pragma GCC unroll 8
    for (int i = 0; i < T::to; ++i) half[i][j] = out[i];
  }
  for (int i = 0; i < T::to; ++i) {
    T::apply(half[i], out);
#pragma GCC unroll 8
    for (int j = 0; j < T::to; ++j) put(i * T::to + j, out[j]);
  }
}

HWY_INLINE Vec plane_scale(int plane) {
  return splat(point_scale[plane / points] * point_scale[plane % points]);
}

// An extra cache line keeps the 64 planes from sharing cache sets.
Index plane_stride(int rows, int columns) { return Index{rows} * columns + 16; }

// One group's tiles, numbered across the batch.
struct Tiles {
  const Correlation& op;
  int group;
  int across = ceil_div(op.out.width, tile_side), down = ceil_div(op.out.height, tile_side);

  Index count() const { return Index{op.batch} * down * across; }

  // The group's channels at each cell of a tile's square; `outside` where it leaves the image.
  template <int Side, class T>
  std::array<T*, Side * Side> cells(Index tile, T* data, const Correlation::Images& images, int pad,
                                    T* outside) const {
    const int top = tile / across % down * tile_side - pad, left = tile % across * tile_side - pad;
    T* image = data + tile / across / down * images.size() + group * (images.channels / op.groups);
    std::array<T*, Side * Side> result;
    for (int i = 0; i < Side; ++i) {
      for (int j = 0; j < Side; ++j) {
        const bool inside =
            top + i >= 0 && top + i < images.height && left + j >= 0 && left + j < images.width;
        result[i * Side + j] =
            inside ? image + (Index{top + i} * images.width + left + j) * images.channels : outside;
      }
    }
    return result;
  }

  template <class T>
  void to_planes(Range block, const float* data, const Correlation::Images& images, int pad,
                 const float* zero, float* to) const {
    const int channels = images.channels / op.groups;
    const Index stride = plane_stride(block_tiles, channels);
    for (Index tile = block.begin; tile < block.end; ++tile, to += channels) {
      const auto from = cells<T::from>(tile, data, images, pad, zero);
      for (int c = 0; c < channels; c += lanes) {
        transform_square<T>([&](int cell) { return load(from[cell] + c); },
                            [&](int plane, Vec v) { store(v, to + plane * stride + c); });
      }
    }
  }

  void from_planes(Range block, const float* from, float* discard) const {
    const int channels = op.outputs();
    const Index stride = plane_stride(block_tiles, channels);
    for (Index tile = block.begin; tile < block.end; ++tile, from += channels) {
      const auto to = cells<tile_side>(tile, op.output, op.out, 0, discard);
      for (int c = 0; c < channels; c += lanes) {
        const Vec bias = op.bias ? load(op.bias + group * channels + c) : zeros();
        transform_square<Collect<tile_side>>(
            [&](int plane) { return load(from + plane * stride + c); },
            [&](int cell, Vec v) { store(v + bias, to[cell] + c); });
      }
    }
  }
};

// What both passes need: a block's input and output planes per thread, and a pixel of zeros.
struct Buffers {
  Index in_stride, out_stride, weight_stride;
  ThreadScratch in, out;
  Scratch<float> zero;

  Buffers(Context& context, const Correlation& op)
      : in_stride(plane_stride(block_tiles, op.inputs())),
        out_stride(plane_stride(block_tiles, op.outputs())),
        weight_stride(plane_stride(op.inputs(), op.outputs())),
        in(context, planes * in_stride),
        out(context, planes * out_stride),
        zero(context, op.inputs() + op.outputs()) {
    std::fill_n(zero.data(), op.inputs() + op.outputs(), 0.0F);
  }
};

}  // namespace

void winograd_correlate(Context& context, const Correlation& op) {
  const int inputs = op.inputs(), outputs = op.outputs();
  const Buffers buffers(context, op);
  const Scratch<float> weights(context, planes * buffers.weight_stride);
  const ThreadScratch discard(context, outputs);
  for (int group = 0; group < op.groups; ++group) {
    context.parallel_for(inputs, [&](Index i, int) {
      for (int o = 0; o < outputs; o += lanes) {
        const auto read = [&](int cell) {
          float values[lanes];
          for (int lane = 0; lane < lanes; ++lane)
            values[lane] = op.weight_at(group, cell, i, o + lane);
          return load(values);
        };
        transform_square<Evaluate<taps>>(read, [&](int plane, Vec v) {
          store(v * plane_scale(plane), &weights[plane * buffers.weight_stride + i * outputs + o]);
        });
      }
    });
    const Tiles tiles{op, group};
    context.parallel_for(ceil_div<Index>(tiles.count(), block_tiles), [&](Index item, int thread) {
      const Range block{item * block_tiles, std::min((item + 1) * block_tiles, tiles.count())};
      tiles.to_planes<TransformInput>(block, op.input, op.in, op.pad, buffers.zero.data(),
                                      buffers.in[thread]);
      for (int plane = 0; plane < planes; ++plane) {
        multiply({.rows = static_cast<int>(block.size()),
                  .columns = outputs,
                  .steps = inputs,
                  .a = {buffers.in[thread] + plane * buffers.in_stride, inputs},
                  .b = {&weights[plane * buffers.weight_stride], outputs},
                  .c = buffers.out[thread] + plane * buffers.out_stride,
                  .c_row = outputs});
      }
      tiles.from_planes(block, buffers.out[thread], discard[thread]);
    });
  }
}

void winograd_weight_gradient(Context& context, const ConvWeightGradient& op) {
  const Correlation forward = Correlation::of(op);
  const int inputs = forward.inputs(), outputs = forward.outputs();
  const Buffers buffers(context, forward);
  const ThreadScratch sums(context, planes * buffers.weight_stride);
  for (int group = 0; group < forward.groups; ++group) {
    const Tiles tiles{forward, group};
    const Index parts = std::min<Index>(context.threads(), tiles.count());
    context.parallel_for(parts, [&](Index part, int) {
      const Range mine = split(tiles.count(), parts, part);
      for (Index first = mine.begin; first < mine.end; first += block_tiles) {
        const Range block{first, std::min(first + block_tiles, mine.end)};
        tiles.to_planes<TransformInput>(block, op.x, forward.in, forward.pad, buffers.zero.data(),
                                        buffers.in[part]);
        tiles.to_planes<Evaluate<tile_side>>(block, op.dy, forward.out, 0, buffers.zero.data(),
                                             buffers.out[part]);
        for (int plane = 0; plane < planes; ++plane) {
          float* c = sums[part] + plane * buffers.weight_stride;
          multiply({.rows = outputs,
                    .columns = inputs,
                    .steps = static_cast<int>(block.size()),
                    .a = {buffers.out[part] + plane * buffers.out_stride, 1, outputs},
                    .b = {buffers.in[part] + plane * buffers.in_stride, inputs},
                    .start = {first == mine.begin ? nullptr : c, inputs},
                    .c = c,
                    .c_row = inputs});
        }
      }
    });
    context.parallel_for(outputs, [&](Index o, int) {
      float* filter = op.dweight + (group * outputs + o) * op.shape.patch();
      for (int i = 0; i < inputs; i += lanes) {
        const auto read = [&](int plane) {
          Vec sum = zeros();
          for (Index part = 0; part < parts; ++part)
            sum += load(sums[part] + plane * buffers.weight_stride + o * inputs + i);
          return sum * plane_scale(plane);
        };
        transform_square<Collect<taps>>(
            read, [&](int cell, Vec v) { store(v, filter + cell * inputs + i); });
      }
    });
  }
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
