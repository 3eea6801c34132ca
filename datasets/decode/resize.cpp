#include "datasets/decode/resize.h"

#include <stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

constexpr int weight_bits = 22;

double catmull_rom(double x) {
  x = std::abs(x);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

// The inputs that one output mixes. When shrinking, the filter widens to cover them all.
struct Taps {
  int first;
  std::vector<int> weights = {};

  static std::vector<Taps> along(int from, Extent part, int to) {
    const double step = part.length / to, width = std::max(step, 1.0);
    std::vector<Taps> all;
    for (int i = 0; i < to; ++i) {
      const double center = part.start + (i + 0.5) * step;
      Taps& taps =
          all.emplace_back(Taps{std::max(static_cast<int>(std::lround(center - 2 * width)), 0)});
      std::vector<double> shares;
      for (int j = taps.first; j < std::min<long>(std::lround(center + 2 * width), from); ++j)
        shares.push_back(catmull_rom((j + 0.5 - center) / width));
      const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
      for (const double share : shares)
        taps.weights.push_back(static_cast<int>(std::lround(share / total * (1 << weight_bits))));
    }
    return all;
  }
};

std::uint8_t to_level(int sum) {
  return std::clamp((sum + (1 << (weight_bits - 1))) >> weight_bits, 0, 255);
}

// Along the rows and then down the columns, rounding after each, gives Pillow's own levels.
template <int Channels>
void resize_bicubic(const PixelView& from, const Resizing& like, std::uint8_t* to) {
  const std::size_t line = static_cast<std::size_t>(like.width) * Channels;
  std::vector<std::uint8_t> narrow(from.height * line);
  const std::vector<Taps> across = Taps::along(from.width, from.across, like.width);
  std::uint8_t* out = narrow.data();
  for (int row = 0; row < from.height; ++row) {
    for (const Taps& taps : across) {
      const std::uint8_t* in = from.first + row * from.pitch + std::size_t{Channels} * taps.first;
      int sums[Channels] = {};
      for (const int weight : taps.weights) {
        for (int& sum : sums) sum += weight * *in++;
      }
      for (const int sum : sums) *out++ = to_level(sum);
    }
  }
  for (const Taps& taps : Taps::along(from.height, from.down, like.height)) {
    std::vector<int> sums(line);
    const std::uint8_t* in = &narrow[taps.first * line];
    for (const int weight : taps.weights) {
      for (int& sum : sums) sum += weight * *in++;
    }
    to = std::ranges::transform(sums, to, to_level).out;
  }
}

}  // namespace

void resize_into(const PixelView& from, const Resizing& like, std::uint8_t* to) {
  if (from.width == like.width && from.height == like.height) {
    const std::size_t line = static_cast<std::size_t>(like.width) * like.channels;
    for (int row = 0; row < from.height; ++row)
      to = std::copy_n(from.first + row * from.pitch, line, to);
  } else if (like.bicubic) {
    (like.channels == 1 ? resize_bicubic<1> : resize_bicubic<3>)(from, like, to);
  } else if (stbir_resize_uint8(from.first, from.width, from.height, static_cast<int>(from.pitch),
                                to, like.width, like.height, 0, like.channels) == 0) {
    fail("there is no memory to resize an image of {} x {}", from.width, from.height);
  }
}

}  // namespace parsimony
