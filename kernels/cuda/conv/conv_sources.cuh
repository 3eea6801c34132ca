// Where the elements of a convolution's products are, for tile_product.cuh and product.cuh.
#pragma once

#include "kernels/cuda/product/product.cuh"

namespace parsimony::cuda {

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

// Lines are the window's positions and cells are taps (r, s, c). Given `ones`, there is one more
// tap that always reads 1, whose weight gradient is the bias's gradient.
template <class T>
struct PatchesOf {
  // A position's or a tap's share of an element's offset and of its place in the image.
  struct Place {
    int offset, y, x;
  };
  static constexpr int far_outside = -(1 << 28);

  const T *data, *ones;
  bool vectors;
  Sliding down, across;
  int channels, group_channels, pixel_count, tap_count;
  TripleDivisor pixels, taps;

  PatchesOf(const T* x, int batch, Sliding down, Sliding across, int channels, int groups,
            const T* ones = nullptr)
      : data(x),
        ones(ones),
        vectors(packs_of_four(channels / groups, x)),
        down(down),
        across(across),
        channels(channels),
        group_channels(channels / groups),
        pixel_count(batch * down.positions * across.positions),
        tap_count(down.taps * across.taps * group_channels),
        pixels(down.positions, across.positions),
        taps(std::max(across.taps, 1), group_channels) {}

  PatchesOf(const ConvShape& s, const T* x, const T* ones = nullptr)
      : PatchesOf(x, s.batch, Sliding::down(s), Sliding::across(s), s.channels, s.groups, ones) {}

  __device__ Place line(int group, int pixel) const {
    if (pixel >= pixel_count) return {0, far_outside, 0};
    const auto [image, i, j] = pixels.split(pixel);
    const int y = down.first + i * down.stride, x = across.first + j * across.stride;
    return {((image * down.size + y) * across.size + x) * channels + group * group_channels, y, x};
  }
  __device__ Place cell(int tap) const {
    if (tap >= tap_count) return {0, far_outside, 0};
    const auto [r, c, channel] = taps.split(tap);
    return {(r * across.size + c) * channels + channel, r, c};
  }
  __device__ const T* at(const Place& pixel, const Place& tap) const {
    if (within(pixel.y + tap.y, down.size) && within(pixel.x + tap.x, across.size))
      return data + (pixel.offset + tap.offset);
    return tap.y == far_outside ? ones : nullptr;
  }
};
using Patches = PatchesOf<float>;

// transposed[channel, r, s, f], for a phase's taps and each group's filters, which zeros pad to
// `filters`.
template <class T>
void transpose_weights(Context& context, const ConvShape& s, const float* weight, const Phase& down,
                       const Phase& across, int filters, T* transposed) {
  const int channels = s.group_channels(), real_filters = s.group_filters(),
            taps = down.over_dy.taps * across.over_dy.taps;
  if (taps == 0) return;
  const TripleDivisor by_tap(taps, filters);
  const Divisor by_channels(channels), by_columns(across.over_dy.taps);
  for_each(context, Index{s.channels} * taps * filters, [=] __device__(Index i) {
    const auto [line, tap, filter] = by_tap.split(static_cast<int>(i));
    const auto [group, channel] = by_channels.divide(line);
    const auto [r, c] = by_columns.divide(tap);
    const int cell = (down.last_tap - r * s.stride) * s.kernel + across.last_tap - c * s.stride;
    transposed[i] =
        T(filter < real_filters
              ? weight[((group * real_filters + filter) * s.kernel * s.kernel + cell) * channels +
                       channel]
              : 0);
  });
}

// Rows are pixels (image, i, j), these many floats apart. Each group fills its share of channels.
struct ImageOutput {
  float* data;
  const float* biases;
  TripleDivisor pixels;
  Triple pitch;
  int group_channels;
  bool pairs = packs_of_four(Index{2} * group_channels, data);
  static constexpr Write write = Write::overwrite;

  __device__ OutputRow row(int group, int pixel) const {
    const auto [image, i, j] = pixels.split(pixel);
    return {data +
            (image * pitch.first + i * pitch.second + j * pitch.third + group * group_channels)};
  }
  __device__ bool has_bias() const { return biases != nullptr; }
  __device__ float bias(int group, int channel) const {
    return biases[group * group_channels + channel];
  }
};

// Where a convolution's output goes: an ImageOutput, or its like for another type.
template <class Output, class T>
Output output_of(const ConvForwardOf<T>& op) {
  const ConvShape& s = op.shape;
  const int line = s.out_width() * s.filters;
  return {op.y,
          op.bias,
          {s.out_height(), s.out_width()},
          {s.out_height() * line, line, s.filters},
          s.group_filters()};
}

// The input's pixels that lie a stride apart see the same taps, so each such phase of the gradient
// is a correlation of dy. Calls correlate(patches, weights, output) for each. In `dy`, each group
// has `filters` values a pixel.
template <class Output, class T, class Correlate>
void for_each_phase(Context& context, const ConvInputGradientOf<T>& op, const T* dy, int filters,
                    const Correlate& correlate) {
  const ConvShape& s = op.shape;
  const Scratch<T> weights(context.workspace(), s.weight_size() / s.group_filters() * filters);
  const int line = s.width * s.channels;
  for (int y = 0; y < std::min(s.stride, s.height); ++y) {
    for (int x = 0; x < std::min(s.stride, s.width); ++x) {
      const Phase down(Sliding::down(s), y), across(Sliding::across(s), x);

      transpose_weights(context, s, op.weight, down, across, filters, weights.data());
      correlate(
          PatchesOf<T>(dy, s.batch, down.over_dy, across.over_dy, s.groups * filters, s.groups),
          weights.data(),
          Output{op.dx + (y * line + x * s.channels),
                 nullptr,
                 {down.over_dy.positions, across.over_dy.positions},
                 {s.height * line, s.stride * line, s.stride * s.channels},
                 s.group_channels()});
    }
  }
}

// Rows are taps and then the bias; columns are a group's filters.
struct WeightOutput {
  static constexpr bool pairs = false;
  static constexpr Write write = Write::overwrite;
  float *dweight, *dbias;
  int patch, group_filters;

  __device__ OutputRow row(int group, int tap) const {
    const int filter = group * group_filters;
    return tap < patch ? OutputRow{dweight + (filter * patch + tap), patch}
                       : OutputRow{dbias + filter};
  }
  __device__ static bool has_bias() { return false; }
  __device__ static float bias(int, int) { return 0; }
};

}  // namespace parsimony::cuda
