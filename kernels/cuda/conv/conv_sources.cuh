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

// A window sliding along one axis of an image: at position i it starts at first + i * stride.
struct Sliding {
  int size, positions, taps, stride, first;
};

// Lines are the window's positions and cells are taps (r, s, c). Given `ones`, there is one more
// tap that always reads 1, whose weight gradient is the bias's gradient.
struct Patches {
  // A position's or a tap's share of an element's offset and of its place in the image.
  struct Place {
    int offset, y, x;
  };
  static constexpr int far_outside = -(1 << 28);

  const float *data, *ones;
  bool vectors;
  Sliding down, across;
  int channels, group_channels, pixel_count, tap_count;
  TripleDivisor pixels, taps;

  Patches(const float* x, int batch, Sliding down, Sliding across, int channels, int groups,
          const float* ones = nullptr)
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

  Patches(const ConvShape& s, const float* x, const float* ones = nullptr)
      : Patches(x, s.batch, {s.height, s.out_height(), s.kernel, s.stride, -s.pad},
                {s.width, s.out_width(), s.kernel, s.stride, -s.pad}, s.channels, s.groups, ones) {}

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
  __device__ const float* at(const Place& pixel, const Place& tap) const {
    if (within(pixel.y + tap.y, down.size) && within(pixel.x + tap.x, across.size))
      return data + (pixel.offset + tap.offset);
    return tap.y == far_outside ? ones : nullptr;
  }
};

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
