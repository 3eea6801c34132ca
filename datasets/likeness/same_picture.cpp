#include "datasets/likeness/same_picture.h"

#include <cmath>

#include "datasets/files/median.h"

namespace parsimony {
namespace {

constexpr int largest_side = 512;

bool is_blank(const auto& grey) { return std::ranges::min(grey) == std::ranges::max(grey); }

Plane plane_at(const Detail& detail, std::array<int, 2> size) {
  if (size == std::array{detail.width, detail.height})
    return {size[0], size[1], {detail.grey.begin(), detail.grey.end()}};
  return std::move(resampled(detail.grey.data(), {detail.width, detail.height}, 1, size)[0]);
}

// `a` in the tones of `b`. Each band of levels moves by the median of its pixels' differences,
// which undoes brightness, contrast and gamma, and is not swayed by a mark. No band moves by much.
Plane in_tones_of(Plane a, const Plane& b) {
  constexpr int band = 16, bands = 256 / band + 1;
  std::array<std::vector<float>, bands> differences;
  for (std::size_t i = 0; i < a.levels.size(); i += 3) {
    if (!std::isnan(b.levels[i]))
      differences[(static_cast<int>(a.levels[i]) + band / 2) / band].push_back(b.levels[i] -
                                                                               a.levels[i]);
  }
  std::array<float, bands> moves{};
  for (int k = 0; k < bands; ++k)
    moves[k] = std::clamp(median(std::move(differences[k]), NAN), -64.0F, 64.0F);
  for (float& level : a.levels) {
    const int k = static_cast<int>(level / band);
    const float below = moves[k], above = moves[k + 1];
    const float move = std::isnan(below)   ? above
                       : std::isnan(above) ? below
                                           : std::lerp(below, above, level / band - k);
    if (!std::isnan(move)) level += move;
  }
  return a;
}

// Blocks that differ by more than compression and resizing explain.
struct Differences {
  int blocks = 0, textured = 0, near_edge = 0, inside = 0;
};

Differences find_differences(const Plane& a, const Plane& b) {
  constexpr int block = 4;
  Differences found;
  for (int top = 2; top + block + 1 < a.height; top += block / 2) {
    for (int left = 2; left + block + 1 < a.width; left += block / 2) {
      float sum = 0, squares = 0, darkest = 255, brightest = 0;
      for (int k = 0; k < block * block; ++k) {
        const float of_a = a.at(top + k / block, left + k % block),
                    of_b = b.at(top + k / block, left + k % block);
        sum += of_a - of_b, squares += (of_a - of_b) * (of_a - of_b);
        darkest = std::min({darkest, of_a, of_b}), brightest = std::max({brightest, of_a, of_b});
      }
      if (std::isnan(squares)) continue;
      ++found.blocks;
      if (brightest - darkest > 4) ++found.textured;
      const float mean = sum / (block * block),
                  spread = std::sqrt(std::max(squares / (block * block) - mean * mean, 0.0F)),
                  contrast = brightest - darkest;
      if (spread <= 5 + 0.12F * contrast && std::abs(mean) <= 24 + contrast / 4) continue;
      const bool is_inside = std::abs(2 * top + block - a.height) < 0.5F * a.height &&
                             std::abs(2 * left + block - a.width) < 0.5F * a.width;
      ++(is_inside ? found.inside : found.near_edge);
    }
  }
  return found;
}

// Paper, or a window: one tone takes up much of it.
bool has_background(const Detail& detail) {
  std::array<std::size_t, 256 + 4> counts{};
  for (const std::uint8_t level : detail.grey) {
    for (int k = 0; k < 5; ++k) ++counts[level + k];
  }
  return 10 * std::ranges::max(counts) > 3 * detail.grey.size();
}

// Red against green, and blue against green, wherever the two overlap.
bool have_like_colours(const Detail& a, const Detail& b, const Warp& warp) {
  const std::vector<Plane>& of_a = a.colours;
  std::vector<Plane> of_b = b.colours;
  for (Plane& plane : of_b) plane = warped(plane, warp);
  int cells_apart = 0;
  for (std::size_t i = 0; i < of_a[0].levels.size(); ++i) {
    const auto tint = [&](const std::vector<Plane>& rgb, int c) {
      return rgb[c].levels[i] - rgb[1].levels[i];
    };
    const float apart = std::hypot(tint(of_a, 0) - tint(of_b, 0), tint(of_a, 2) - tint(of_b, 2));
    if (apart > 24 + 0.5F * std::hypot(tint(of_a, 0), tint(of_a, 2))) ++cells_apart;
  }
  return cells_apart <= 3;
}

}  // namespace

std::optional<Warp> may_be_same_picture(const Sketch& a, const Sketch& b) {
  if (a.has_more_pages != 0 || b.has_more_pages != 0) return std::nullopt;
  const auto has_colour = [](const Sketch& one) {
    return std::ranges::any_of(one.tints, [](int tint) { return std::abs(tint) > 1; });
  };
  if ((a.is_grey() && has_colour(b)) || (b.is_grey() && has_colour(a))) return std::nullopt;
  if (!is_blank(a.grey) || !is_blank(b.grey)) return overlay(a, b, 0.13F, 0.6F);
  const bool agree =
      std::abs(1.0 * a.width * b.height / a.height / b.width - 1) < 0.02 &&
      std::abs(a.grey[0] - b.grey[0]) <= 1 &&
      std::ranges::equal(a.tints, b.tints, [](int x, int y) { return std::abs(x - y) <= 2; });
  return agree ? std::optional(Warp{}) : std::nullopt;
}

Detail Detail::of(const Picture& picture) {
  Detail detail{std::min(picture.width, largest_side), std::min(picture.height, largest_side)};
  const auto planes = [&](std::array<int, 2> size) {
    return resampled(picture.pixels.data(), {picture.width, picture.height}, 3, size);
  };
  for (const float level : grey_of(planes({detail.width, detail.height})).levels)
    detail.grey.push_back(static_cast<std::uint8_t>(std::lrint(level)));
  detail.colours = planes({32, 32});
  return detail;
}

bool are_same_picture(const Detail& a, const Detail& b, Warp warp) {
  if (is_blank(a.grey) || is_blank(b.grey)) return is_blank(a.grey) && is_blank(b.grey);
  // A small copy has lost its finest detail, so that is not looked at.
  const auto common = [](int x, int y) {
    return std::max(x == y ? x : static_cast<int>(std::min(x, y) * 0.75), 8);
  };
  const std::array<int, 2> whole = {common(a.width, b.width), common(a.height, b.height)};
  Plane of_a, of_b;
  for (const int side : {64, 160, largest_side}) {
    const std::array<int, 2> size = {std::min(side, whole[0]), std::min(side, whole[1])};
    of_a = blurred(plane_at(a, size));
    of_b = blurred(plane_at(b, size));
    warp = aligned(of_a, of_b, warp, 4);
    of_b = warped(of_b, warp);
    of_a = in_tones_of(std::move(of_a), of_b);
    const EdgeVotes votes = compare_edges(of_a, of_b);
    // Lines of print beat against a coarse grid, and differently in a cropped copy.
    if (size == whole ? votes.dissent() > 0.25F
                      : votes.cast > 1 && votes.dissent() > (side == 64 ? 0.5F : 0.25F))
      return false;
    if (size == whole) break;
  }
  const Differences found = find_differences(of_a, of_b);
  const bool is_photograph = found.textured > 0.4 * found.blocks && !has_background(a);
  return found.inside == 0 && found.near_edge <= (is_photograph ? found.blocks / 25 : 0) &&
         have_like_colours(a, b, warp);
}

}  // namespace parsimony
