#include "datasets/likeness/sketch.h"

#include <xxhash.h>

#include <bit>
#include <cmath>

namespace parsimony {
namespace {

static_assert(sizeof(Sketch) == 1080);

// Within `levels`, and that `share` of the stronger tint.
bool have_like_tints(const Sketch& a, const Sketch& b, float levels, float share) {
  float difference = 0, strength = 0;
  for (std::size_t i = 0; i < a.tints.size(); ++i) {
    difference += 2 * std::abs(a.tints[i] - b.tints[i]);
    strength += 2 * std::max(std::abs(a.tints[i]), std::abs(b.tints[i]));
  }
  return difference <= levels * a.tints.size() + share * strength;
}

// The tolerance shrinks with the contrast, so that blank frames are copies only if they are equal.
bool are_copies(const Sketch& a, const Sketch& b) {
  constexpr int largest_difference = 6;
  float squares = 0;
  for (std::size_t i = 0; i < a.grey.size(); ++i) {
    const int difference = a.grey[i] - b.grey[i];
    if (std::abs(difference) > largest_difference) return false;
    squares += difference * difference;
  }
  const float tolerance = std::min(0.06F * a.plane().deviation(), 1.5F);
  return std::sqrt(squares / a.grey.size()) <= tolerance && have_like_tints(a, b, 2 * tolerance, 0);
}

}  // namespace

Plane grey_of(const std::vector<Plane>& channels) {
  Plane grey = channels[0];
  for (std::size_t i = 0; channels.size() == 3 && i < grey.levels.size(); ++i)
    grey.levels[i] = 0.299F * channels[0].levels[i] + 0.587F * channels[1].levels[i] +
                     0.114F * channels[2].levels[i];
  return grey;
}

Sketch Sketch::of(const Picture& picture) {
  Sketch sketch{XXH3_64bits(picture.pixels.data(), picture.pixels.size()),
                picture.file_size().width,
                picture.file_size().height,
                {},
                {},
                picture.has_more_pages,
                picture.was_converted};
  const std::vector<Plane> channels = resampled(
      picture.pixels.data(), {picture.width, picture.height}, picture.channels, {side, side});
  std::ranges::transform(grey_of(channels).levels, sketch.grey.begin(),
                         [](float level) { return std::lround(level); });
  constexpr int cell = side / tint_side;
  std::array<float, std::tuple_size_v<decltype(tints)>> sums{};
  for (int i = 0; picture.channels == 3 && i < side * side; ++i) {
    for (const int c : {0, 1})
      sums[(i / side / cell * tint_side + i % side / cell) * 2 + c] +=
          channels[c == 0 ? 0 : 2].levels[i] - channels[1].levels[i];
  }
  std::ranges::transform(sums, sketch.tints.begin(), [](float sum) {
    return static_cast<std::int8_t>(sum / (2 * cell * cell));
  });
  return sketch;
}

Plane Sketch::plane() const { return {side, side, {grey.begin(), grey.end()}}; }

bool Sketch::is_grey() const {
  return std::ranges::all_of(tints, [](int tint) { return tint == 0; });
}

std::optional<Sketch> Sketch::middle_square() const {
  const int least = std::min(width, height);
  if (std::abs(width - height) < least / 10) return std::nullopt;
  Sketch square = *this;
  square.width = square.height = least;
  const auto source = [&](int i, int length) {
    return (i + 0.5F - side / 2.0F) * least / length + (side - 1) / 2.0F;
  };
  const Plane whole = plane();
  for (int i = 0; i < side * side; ++i)
    square.grey[i] = std::lround(whole.between(source(i / side, height), source(i % side, width)));
  square.tints = {};  // they are too coarse to cut
  return square;
}

Slopes Slopes::of(const Sketch& sketch) {
  constexpr int cells = 11;
  const Plane small =
      resampled(sketch.grey.data(), {Sketch::side, Sketch::side}, 1, {cells + 1, cells + 1})[0];
  const float least = 0.02F * small.deviation() + 0.1F;
  Slopes slopes{sketch.pixels, {}};
  for (int bit = 0; bit < 2 * cells * cells; ++bit) {
    const int i = bit / 2 / cells, j = bit / 2 % cells;
    if (small.at(i + bit % 2, j + 1 - bit % 2) - small.at(i, j) > least)
      slopes.bits[bit / 64] |= std::uint64_t{1} << bit % 64;
  }
  return slopes;
}

bool Slopes::are_like(const Slopes& other) const {
  int apart = 0, shared = 0;
  for (std::size_t i = 0; i < bits.size(); ++i)
    apart += std::popcount(bits[i] ^ other.bits[i]),
        shared += std::popcount(bits[i] & other.bits[i]);
  return shared >= 24 && 5 * apart <= shared;
}

std::optional<Warp> overlay(const Sketch& a, const Sketch& b, float reach, float dissent) {
  if (are_copies(a, b)) return Warp{};
  const auto colours_allow = [&](float share) {
    return a.is_grey() || b.is_grey() || have_like_tints(a, b, 8, share);
  };
  if (!colours_allow(0.25F + 4 * reach)) return std::nullopt;
  const Plane sharp_a = a.plane();
  Plane sharp_b = b.plane();
  const float gain = std::clamp(sharp_a.deviation() / (sharp_b.deviation() + 1e-3F), 0.7F, 1.4F);
  for (float& level : sharp_b.levels) level *= gain;
  const Plane soft_a = blurred(sharp_a), soft_b = blurred(sharp_b);
  const Shift shift =
      best_shift(soft_a, soft_b, std::min(static_cast<int>(std::lround(reach * Sketch::side)), 4));
  if (shift.correlation < 0.75F - dissent / 4) return std::nullopt;
  const Warp warp = aligned(soft_a, soft_b, shift.warp, 8);
  if (!(warp.reach() <= reach) || !colours_allow(0.25F + 6 * warp.reach())) return std::nullopt;
  const EdgeVotes votes = compare_edges(sharp_a, warped(sharp_b, warp));
  // Texture that is finer than a sketch changes with a shift of half a pixel, and blurring hides
  // that.
  const bool agree = votes.dissent() <= dissent ||
                     (votes.dissent() <= 3 * dissent &&
                      compare_edges(soft_a, warped(soft_b, warp)).dissent() <= dissent);
  return votes.cast >= 4 && agree ? std::optional(warp) : std::nullopt;
}

bool are_alike(const Sketch& a, const Sketch& b, Likeness likeness) {
  if (likeness == Likeness::copy) return are_copies(a, b);
  const float few_pixels = 4.5F / std::min({a.width, a.height, b.width, b.height});
  return overlay(a, b, std::clamp(few_pixels, 0.08F, 0.17F), 0.15F).has_value();
}

}  // namespace parsimony
