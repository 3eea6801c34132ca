// Grey images as real numbers, and how one is laid over another.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace parsimony {

struct Plane {
  int width = 0, height = 0;
  std::vector<float> levels = {};

  float at(int row, int column) const { return levels[row * width + column]; }
  // Between the pixels. Outside the plane it is NaN.
  float between(float row, float column) const;
  float deviation() const;
};

// A plane for each channel of interleaved bytes, stretched to that size with a triangle filter.
std::vector<Plane> resampled(const std::uint8_t* pixels, std::array<int, 2> from_size, int channels,
                             std::array<int, 2> to_size);
Plane blurred(const Plane& plane);

// Where a point of one image lies in another: x + w[0] x + w[1] y + w[2], y + w[3] x + w[4] y +
// w[5]. Both run from -1/2 to 1/2, so a warp holds at every resolution.
struct Warp {
  std::array<float, 6> w = {};

  // The farthest that a corner moves along either axis, as a share of the side.
  float reach() const;
};

// `plane` as it looks from the other image: NaN where it has nothing.
Plane warped(const Plane& plane, const Warp& warp);

struct Shift {
  Warp warp;
  float correlation = -1;
};
// The best by whole pixels, of up to `most`.
Shift best_shift(const Plane& a, const Plane& b, int most);

// Improves a warp from a to b that is within a pixel or two, by Gauss-Newton (Lucas and Kanade
// 1981). Brightness and contrast may differ.
Warp aligned(const Plane& a, const Plane& b, Warp warp, int rounds);

// Each block of 4 x 4 pixels votes on whether the two have the same edges, once along each axis.
// So a page's margins count for no more than its words do, and a flat block abstains.
struct EdgeVotes {
  float cast = 0, against = 0;

  float dissent() const { return cast > 0 ? against / cast : 1; }
};
EdgeVotes compare_edges(const Plane& a, const Plane& b);

}  // namespace parsimony
