// 3 x 3 and 5 x 5 convolution by Winograd's algorithm: a 4 x 4 tile of outputs takes 36 products,
// not 144, or 64, not 400. Tiles may also be 2 x 2 or 6 x 6. winograd_transforms.h has the
// formulas.
//
// Vectors run across channels. A thread transforms a block of tiles into planes of tiles x
// channels, one for each pair of points, so that the sum over channels (or tiles) is a tile product
// per plane. Planes are float32 for either element type.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/kernels.h"
#include "kernels/cpu/conv/winograd_transforms.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// Planes of rows x columns. Spare cache lines keep planes, and long rows, from sharing cache sets.
struct Planes {
  Index pitch, stride;

  Planes(Index rows, int columns)
      : pitch(columns + (columns % 128 == 0 ? 16 : 0)), stride(rows * pitch + 16) {}
};

// The same for a matrix of weights, which is cut into panels so that a product reads it in order.
struct Panels {
  int rows, columns;
  Index stride = Index{rows} * columns + 16;

  int width(int first) const { return std::min(panel_width, columns - first); }
  Index at(Index row, int column) const {
    const int first = column / panel_width * panel_width;
    return Index{first} * rows + row * width(first) + column - first;
  }
};

// One group's tiles, numbered across the batch.
template <int TileSide, class T>
struct Tiles {
  const CorrelationOf<T>& op;
  int group;
  int across = ceil_div(op.out.width, TileSide), down = ceil_div(op.out.height, TileSide);

  Index count() const { return Index{op.batch} * down * across; }

  // The group's channels at each cell of a tile's square; `outside` where it leaves the image.
  template <int Side, class Value>
  std::array<Value*, Side * Side> cells(Index tile, Value* data, const ImageSizes& images, int pad,
                                        Value* outside) const {
    const int top = tile / across % down * TileSide - pad, left = tile % across * TileSide - pad;
    Value* image =
        data + tile / across / down * images.size() + group * (images.channels / op.groups);
    std::array<Value*, Side * Side> result;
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

  // A tile's rows lie too far apart for the processor to see a stream in them. So each tile asks
  // for its share, in memory order, of the rows that the next row of tiles will need.
  HWY_INLINE void prefetch(Index tile, const T* data, const ImageSizes& images) const {
    const Index line = Index{images.width} * images.channels, share = TileSide * line / across;
    const Index row =
        tile / across / down * images.height + (tile / across % down + 1) * TileSide + 1;
    const Index first = row * line + tile % across * share,
                end = std::min(first + share, op.batch * images.size());
    for (Index at = first; op.groups == 1 && at < end; at += 64 / sizeof(T))
      __builtin_prefetch(data + at);
  }

  template <class Transform>
  void to_planes(Range block, const T* data, const ImageSizes& images, int pad, const T* zero,
                 Planes planes, float* to) const {
    const int channels = images.channels / op.groups;
    for (Index tile = block.begin; tile < block.end; ++tile, to += planes.pitch) {
      prefetch(tile, data, images);
      const auto from = cells<Transform::from>(tile, data, images, pad, zero);
      for (int c = 0; c < channels; c += lanes) {
        transform_square<Transform>(
            [&](int cell) { return load(from[cell] + c); },
            [&](int plane, Vec v) { store(v, to + plane * planes.stride + c); });
      }
    }
  }

  template <class Transform>
  void from_planes(Range block, Planes planes, const float* from, T* discard) const {
    const int channels = op.outputs();
    const Write write = op.write;
    for (Index tile = block.begin; tile < block.end; ++tile, from += planes.pitch) {
      prefetch(tile, op.output, op.out);
      const auto to = cells<TileSide>(tile, op.output, op.out, 0, discard);
      for (int c = 0; c < channels; c += lanes) {
        const Vec bias = op.bias ? load(op.bias + group * channels + c) : zeros();
        transform_square<Transform>(
            [&](int plane) { return load(from + plane * planes.stride + c); },
            [&](int cell, Vec v) { put(v + bias, to[cell] + c, write, Whole{}); });
      }
    }
  }
};

// What both passes need: a block's input and output planes per thread, and a pixel of zeros.
template <class T>
struct Buffers {
  // A small block stays in L2. Weights that do not are better read for more tiles at a time.
  Index block_tiles;
  Planes in_planes, out_planes;
  ThreadScratch in, out;
  Scratch<T> zero;

  Buffers(Context& context, const CorrelationOf<T>& op, int planes)
      : block_tiles(op.inputs() * op.outputs() <= 64 * 128 ? 24 : 64),
        in_planes(block_tiles, op.inputs()),
        out_planes(block_tiles, op.outputs()),
        in(context, planes * in_planes.stride),
        out(context, planes * out_planes.stride),
        zero(context, op.inputs() + op.outputs()) {
    std::fill_n(zero.data(), op.inputs() + op.outputs(), T{});
  }
};

template <int Taps, int Points, class T>
void transform_weights(Context& context, const CorrelationOf<T>& op, int group,
                       const Panels& panels, float* to) {
  constexpr int cells = Taps * Taps;
  const int across = op.outputs() / lanes;
  context.parallel_for(Index{across} * (op.inputs() / lanes), [&](Index item, int) {
    // A square of inputs x outputs for each cell, with the outputs side by side.
    const int inputs = op.inputs(), o = item / (inputs / lanes) * lanes,
              first = item % (inputs / lanes) * lanes;
    HWY_ALIGN float squares[cells][lanes * lanes];
    for (int cell = 0; cell < cells && !op.flipped; ++cell)
      transpose(lanes, lanes, op.weight_address(group, cell, first, o), Index{cells} * inputs,
                squares[cell], lanes);
    for (int i = 0; i < lanes; ++i) {
      float* const place = to + panels.at(first + i, o);
      transform_square<Evaluate<Taps, Points>>(
          [&](int cell) {
            return rounded_to<T>(load(op.flipped ? op.weight_address(group, cell, first + i, o)
                                                 : squares[cell] + i * lanes));
          },
          [&](int plane, Vec v) {
            store(v * plane_scale<Points>(plane), place + plane * panels.stride);
          });
    }
  });
}

template <int TileSide, int Taps, class T>
void correlate_tiles(Context& context, const CorrelationOf<T>& op) {
  constexpr int points = TileSide + Taps - 1, planes = points * points;
  const Buffers<T> buffers(context, op, planes);
  const Panels panels{op.inputs(), op.outputs()};
  const Scratch<float> weights(context, planes * panels.stride);
  const ThreadScratch discard(context, op.outputs());
  for (int group = 0; group < op.groups; ++group) {
    transform_weights<Taps, points>(context, op, group, panels, weights.data());
    const Tiles<TileSide, T> tiles{op, group};
    const Index blocks =
        std::min(round_up<Index>(ceil_div(tiles.count(), buffers.block_tiles), context.threads()),
                 tiles.count());
    context.parallel_for(blocks, [&](Index item, int thread) {
      const Range block = split(tiles.count(), blocks, item);
      tiles.template to_planes<TransformInput<points>>(block, op.input, op.in, op.pad,
                                                       buffers.zero.data(), buffers.in_planes,
                                                       buffers.in[thread]);
      for (int plane = 0; plane < planes; ++plane) {
        for (int o = 0; o < panels.columns; o += panel_width) {
          multiply({.rows = static_cast<int>(block.size()),
                    .columns = panels.width(o),
                    .steps = op.inputs(),
                    .a = {buffers.in[thread] + plane * buffers.in_planes.stride,
                          buffers.in_planes.pitch},
                    .b = {&weights[plane * panels.stride + panels.at(0, o)], panels.width(o)},
                    .c = buffers.out[thread] + plane * buffers.out_planes.stride + o,
                    .c_row = buffers.out_planes.pitch});
        }
      }
      tiles.template from_planes<Collect<TileSide, points>>(
          block, buffers.out_planes, buffers.out[thread], reinterpret_cast<T*>(discard[thread]));
    });
  }
}

template <int TileSide, int Taps, class T>
void sum_over_tiles(Context& context, const ConvWeightGradientOf<T>& op) {
  constexpr int points = TileSide + Taps - 1, planes = points * points;
  const auto forward = CorrelationOf<T>::of(op);
  const int inputs = forward.inputs(), outputs = forward.outputs();
  const Buffers<T> buffers(context, forward, planes);
  const Panels panels{outputs, inputs};
  const ThreadScratch sums(context, planes * panels.stride);
  for (int group = 0; group < forward.groups; ++group) {
    const Tiles<TileSide, T> tiles{forward, group};
    const Index parts = std::min<Index>(context.threads(), tiles.count());
    context.parallel_for(parts, [&](Index part, int) {
      const Range mine = split(tiles.count(), parts, part);
      for (Index first = mine.begin; first < mine.end; first += buffers.block_tiles) {
        const Range block{first, std::min(first + buffers.block_tiles, mine.end)};
        tiles.template to_planes<TransformInput<points>>(block, op.x, forward.in, forward.pad,
                                                         buffers.zero.data(), buffers.in_planes,
                                                         buffers.in[part]);
        tiles.template to_planes<Evaluate<TileSide, points>>(block, op.dy, forward.out, 0,
                                                             buffers.zero.data(),
                                                             buffers.out_planes, buffers.out[part]);
        for (int plane = 0; plane < planes; ++plane) {
          for (int i = 0; i < inputs; i += panel_width) {
            float* c = sums[part] + plane * panels.stride + panels.at(0, i);
            multiply({.rows = outputs,
                      .columns = panels.width(i),
                      .steps = static_cast<int>(block.size()),
                      .a = {buffers.out[part] + plane * buffers.out_planes.stride, 1,
                            buffers.out_planes.pitch},
                      .b = {buffers.in[part] + plane * buffers.in_planes.stride + i,
                            buffers.in_planes.pitch},
                      .start = {first == mine.begin ? nullptr : c, panels.width(i)},
                      .c = c,
                      .c_row = panels.width(i)});
          }
        }
      }
    });
    context.parallel_for(Index{outputs} * ceil_div(inputs, panel_width), [&](Index item, int) {
      const int o = item % outputs, first = item / outputs * panel_width;
      float* filter = op.dweight + (group * outputs + o) * op.shape.patch();
      for (int i = first; i < first + panels.width(first); i += lanes) {
        const auto read = [&, at = panels.at(o, i)](int plane) {
          Vec sum = zeros();
          for (Index part = 0; part < parts; ++part)
            sum += load(sums[part] + plane * panels.stride + at);
          return sum * plane_scale<points>(plane);
        };
        transform_square<Collect<Taps, points>>(
            read, [&](int cell, Vec v) { store(v, filter + cell * inputs + i); });
      }
    });
  }
}

template <class T>
void correlate(Context& context, const WinogradOf<T>& op) {
  const std::array of_three{correlate_tiles<2, 3, T>, correlate_tiles<4, 3, T>,
                            correlate_tiles<6, 3, T>};
  const std::array of_five{correlate_tiles<2, 5, T>, correlate_tiles<4, 5, T>};
  (op.kernel == 3 ? of_three.at(op.how / 2 - 1) : of_five.at(op.how / 2 - 1))(context, op);
}

template <class T>
void sum_tiles(Context& context, const WinogradSumsOf<T>& op) {
  const std::array of_three{sum_over_tiles<2, 3, T>, sum_over_tiles<4, 3, T>,
                            sum_over_tiles<6, 3, T>};
  const std::array of_five{sum_over_tiles<2, 5, T>, sum_over_tiles<4, 5, T>};
  (op.shape.kernel == 3 ? of_three.at(op.how / 2 - 1) : of_five.at(op.how / 2 - 1))(context, op);
}

PARSIMONY_BOTH_TYPES(Winograd, correlate)
PARSIMONY_BOTH_TYPES(WinogradSums, sum_tiles)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_AS(by_winograd, Winograd, correlate)
PARSIMONY_DISPATCH_AS(by_winograd, WinogradSums, sum_tiles)
}  // namespace parsimony::cpu
#endif
