// Convolution as implicit GEMM, in NHWC with weights in filter, row, column, channel order.
//
//   forward           y[pixel, f]    = sum_tap    patches[pixel, tap] * weight[f, tap]
//   input gradient    dx[pixel, c]   = sum_(r,s,f) dy[pixel - (r, s), f] * weight[f, r, s, c]
//   weight gradient   dweight[f, tap] = sum_pixel patches[pixel, tap] * dy[pixel, f]
//
// This file only says where the elements are. tile_product.cuh says what blocks and threads do.
#include "kernels/cuda/product.cuh"

namespace parsimony::cuda {
namespace {

// An index as (outer, y, x) or (y, x, inner).
struct Triple {
  int first, second, third;
};
struct TripleDivisor {
  Divisor by_second, by_third;

  TripleDivisor(int seconds, int thirds) : by_second(seconds), by_third(thirds) {}
  __device__ Triple split(int index) const {
    const auto [rest, third] = by_third.divide(index);
    const auto [first, second] = by_second.divide(rest);
    return {first, second, third};
  }
};

// A pixel's or a tap's share of an element's offset and of its position in the image.
struct ImagePlace {
  int offset, y, x;
};
constexpr int far_outside = -(1 << 28);

__device__ bool within(int position, int size) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(size);
}

// Lines are output pixels and cells are taps (r, s, c). Given `ones`, there is one more tap that
// always reads 1, whose weight gradient is the bias's gradient.
struct Patches {
  using Place = ImagePlace;
  const float *data, *ones;
  bool vectors;
  ConvShape s;
  int pixel_count, tap_count, group_channels;
  TripleDivisor pixels, taps;

  Patches(const ConvShape& s, const float* x, const float* ones = nullptr)
      : data(x),
        ones(ones),
        vectors(packs_of_four(s.group_channels(), x)),
        s(s),
        pixel_count(s.batch * s.out_height() * s.out_width()),
        tap_count(s.patch()),
        group_channels(s.group_channels()),
        pixels(s.out_height(), s.out_width()),
        taps(s.kernel, s.group_channels()) {}

  __device__ Place line(int group, int pixel) const {
    if (pixel >= pixel_count) return {0, far_outside, 0};
    const auto [image, i, j] = pixels.split(pixel);
    const int y = i * s.stride - s.pad, x = j * s.stride - s.pad;
    return {((image * s.height + y) * s.width + x) * s.channels + group * group_channels, y, x};
  }
  __device__ Place cell(int tap) const {
    if (tap >= tap_count) return {0, far_outside, 0};
    const auto [r, c, channel] = taps.split(tap);
    return {(r * s.width + c) * s.channels + channel, r, c};
  }
  __device__ const float* at(const Place& pixel, const Place& tap) const {
    if (within(pixel.y + tap.y, s.height) && within(pixel.x + tap.x, s.width))
      return data + (pixel.offset + tap.offset);
    return tap.y == far_outside ? ones : nullptr;
  }
};

// Lines are input pixels and cells are (r, s, f): the element of dy that the pixel reached through
// that weight, if there is one.
struct Reached {
  using Place = ImagePlace;
  const float* data;
  bool vectors;
  ConvShape s;
  int out_height, out_width, group_filters;
  TripleDivisor pixels, taps;
  Divisor stride;

  Reached(const ConvShape& s, const float* dy)
      : data(dy),
        vectors(packs_of_four(s.group_filters(), dy)),
        s(s),
        out_height(s.out_height()),
        out_width(s.out_width()),
        group_filters(s.group_filters()),
        pixels(s.height, s.width),
        taps(s.kernel, s.group_filters()),
        stride(s.stride) {}

  __device__ Place line(int group, int pixel) const {
    const auto [image, y, x] = pixels.split(pixel);
    if (image >= s.batch) return {0, far_outside, 0};
    return {image * out_height * out_width * s.filters + group * group_filters, y + s.pad,
            x + s.pad};
  }
  __device__ Place cell(int tap) const {
    const auto [r, c, filter] = taps.split(tap);
    return {filter, r < s.kernel ? -r : far_outside, -c};
  }
  __device__ const float* at(const Place& pixel, const Place& tap) const {
    int y = pixel.y + tap.y, x = pixel.x + tap.x;
    if (s.stride > 1) {
      y = output_at(y);
      x = output_at(x);
    }
    if (!within(y, out_height) || !within(x, out_width)) return nullptr;
    return data + (pixel.offset + (y * out_width + x) * s.filters + tap.offset);
  }
  __device__ int output_at(int position) const {
    if (position < 0) return -1;
    const auto [output, past] = stride.divide(position);
    return past == 0 ? output : -1;
  }
};

// The weights with lines (r, s, f) and cells c.
struct WeightsByTap : SeparableSource {
  int taps, channels, filters;
  Divisor by_filters;

  WeightsByTap(const ConvShape& s, const float* weight)
      : SeparableSource{weight, packs_of_four(s.group_channels(), weight)},
        taps(s.kernel * s.kernel),
        channels(s.group_channels()),
        filters(s.group_filters()),
        by_filters(filters) {}

  __device__ Place line(int group, int i) const {
    const auto [tap, filter] = by_filters.divide(i);
    return tap < taps ? ((group * filters + filter) * taps + tap) * channels : -1;
  }
  __device__ Place cell(int channel) const { return channel < channels ? channel : -1; }
};

// Rows are pixels, and each group fills its share of the channels.
struct ImageOutput {
  float* data;
  const float* biases;
  int channels, group_channels;
  bool pairs;

  ImageOutput(float* data, const float* biases, int channels, int groups)
      : data(data),
        biases(biases),
        channels(channels),
        group_channels(channels / groups),
        pairs(packs_of_four(Index{2} * group_channels, data)) {}

  __device__ float* at(int group, int pixel, int channel) const {
    return data + (pixel * channels + group * group_channels + channel);
  }
  __device__ float bias(int group, int channel) const {
    return biases ? biases[group * group_channels + channel] : 0;
  }
};

// Rows are taps and then the bias; columns are a group's filters.
struct WeightOutput {
  static constexpr bool pairs = false;
  float *dweight, *dbias;
  int patch, group_filters;

  __device__ float* at(int group, int tap, int column) const {
    const int filter = group * group_filters + column;
    return tap < patch ? dweight + (filter * patch + tap) : dbias + filter;
  }
  __device__ static float bias(int, int) { return 0; }
};

}  // namespace

void run(Context& context, const ConvForward& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  const ConvShape& s = op.shape;
  const Patches patches(s, op.x);
  multiply(context, Product<SumOverCells<Patches>, SumOverCells<Matrix>, ImageOutput>{
                        .groups = s.groups,
                        .rows = patches.pixel_count,
                        .columns = s.group_filters(),
                        .depth = s.patch(),
                        .a = {patches},
                        .b = {Matrix::of(op.weight, s.group_filters(), s.patch(), s.patch(),
                                         s.group_filters() * s.patch())},
                        .output = {op.y, op.bias, s.filters, s.groups}});
}

void run(Context& context, const ConvInputGradient& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  const ConvShape& s = op.shape;
  multiply(context, Product<SumOverCells<Reached>, SumOverLines<WeightsByTap>, ImageOutput>{
                        .groups = s.groups,
                        .rows = s.batch * s.height * s.width,
                        .columns = s.group_channels(),
                        .depth = s.kernel * s.kernel * s.group_filters(),
                        .a = {Reached(s, op.dy)},
                        .b = {WeightsByTap(s, op.weight)},
                        .output = {op.dx, nullptr, s.channels, s.groups}});
}

void run(Context& context, const ConvWeightGradient& op) {
  if (context.cudnn()) return context.cudnn()->run(op);
  const ConvShape& s = op.shape;
  const Patches patches(s, op.x, context.constants()->ones);
  multiply(context, Product<SumOverLines<Patches>, SumOverLines<Matrix>, WeightOutput>{
                        .groups = s.groups,
                        .rows = s.patch() + 1,
                        .columns = s.group_filters(),
                        .depth = patches.pixel_count,
                        .a = {patches},
                        .b = {Matrix::of(op.dy, patches.pixel_count, s.group_filters(), s.filters,
                                         s.group_filters())},
                        .output = {op.dweight, op.dbias, s.patch(), s.group_filters()}});
}

}  // namespace parsimony::cuda
