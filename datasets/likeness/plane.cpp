#include "datasets/likeness/plane.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace parsimony {
namespace {

// Calls add(input, its weight) for one output. When shrinking, the triangle widens to cover all
// inputs.
template <class Add>
void under_triangle(int output, int from, int to, const Add& add) {
  const float step = 1.0F * from / to, reach = std::max(step, 1.0F),
              center = (output + 0.5F) * step - 0.5F;
  const int first = std::max(static_cast<int>(std::ceil(center - reach)), 0),
            last = std::min(static_cast<int>(center + reach), from - 1);
  float total = 0;
  for (int i = first; i <= last; ++i) total += reach - std::abs(i - center);
  for (int i = first; i <= last; ++i) add(i, (reach - std::abs(i - center)) / total);
}

float correlation_of(const float* a, const float* b, int count) {
  float of_a = 0, of_b = 0, aa = 0, bb = 0, ab = 0;
#pragma omp simd reduction(+ : of_a, of_b, aa, bb, ab)
  for (int i = 0; i < count; ++i) {
    const float x = a[i] - a[0], y = b[i] - b[0];
    of_a += x, of_b += y, aa += x * x, bb += y * y, ab += x * y;
  }
  return (ab - of_a * of_b / count) /
         std::sqrt(std::max((aa - of_a * of_a / count) * (bb - of_b * of_b / count), 1e-3F));
}

// Least squares for a warp's six numbers, a gain and an offset.
class WarpFit {
 public:
  using Row = std::array<float, 8>;

  void add(const Row& row, float value) {
    for (int i = 0; i < 8; ++i) {
#pragma omp simd
      for (int j = 0; j < 8; ++j) products_[i][j] += row[i] * row[j];
      values_[i] += row[i] * value;
    }
  }
  // By elimination. The damping holds still whatever the images leave open, as along a straight
  // edge.
  Row solve() {
    const float damping = 1e-5F * (products_[2][2] + products_[5][5]) + 1e-6F;
    for (int i = 0; i < 8; ++i) products_[i][i] += i < 6 ? damping : 1e-3F;
    for (int i = 0; i < 8; ++i) {
      for (int other = 0; other < 8; ++other) {
        const float factor = other == i ? 0 : products_[other][i] / products_[i][i];
        for (int j = i; j < 8; ++j) products_[other][j] -= factor * products_[i][j];
        values_[other] -= factor * values_[i];
      }
    }
    for (int i = 0; i < 8; ++i) values_[i] /= products_[i][i];
    return values_;
  }

 private:
  std::array<Row, 8> products_{};
  Row values_{};
};

struct WarpedPoint {
  float x, y, row, column;

  WarpedPoint(const Plane& plane, const Warp& warp, int i, int j)
      : x((j + 0.5F) / plane.width - 0.5F),
        y((i + 0.5F) / plane.height - 0.5F),
        row(i + plane.height * (warp.w[3] * x + warp.w[4] * y + warp.w[5])),
        column(j + plane.width * (warp.w[0] * x + warp.w[1] * y + warp.w[2])) {}
};

}  // namespace

float Plane::between(float row, float column) const {
  if (!(row >= 0 && column >= 0 && row <= height - 1 && column <= width - 1)) return NAN;
  const int i = std::min(static_cast<int>(row), height - 2),
            j = std::min(static_cast<int>(column), width - 2);
  const float upper = at(i, j) + (column - j) * (at(i, j + 1) - at(i, j)),
              lower = at(i + 1, j) + (column - j) * (at(i + 1, j + 1) - at(i + 1, j));
  return upper + (row - i) * (lower - upper);
}

float Plane::deviation() const {
  double count = 0, sum = 0, squares = 0;
  for (const double level : levels) {
    if (!std::isnan(level)) count += 1, sum += level, squares += level * level;
  }
  return count > 0
             ? static_cast<float>(std::sqrt(std::max(squares - sum * sum / count, 0.0) / count))
             : 0;
}

std::vector<Plane> resampled(const std::uint8_t* pixels, std::array<int, 2> from_size, int channels,
                             std::array<int, 2> to_size) {
  const int width = to_size[0], height = to_size[1];
  std::vector<std::vector<std::pair<int, float>>> taps(width);
  for (int j = 0; j < width; ++j)
    under_triangle(j, from_size[0], width, [&](int column, float weight) {
      taps[j].emplace_back(column * channels, weight);
    });
  std::vector planes(channels,
                     Plane{width, height, std::vector<float>(std::size_t{1} * width * height)});
  std::vector<float> line(std::size_t{1} * from_size[0] * channels);
  for (int i = 0; i < height; ++i) {
    std::ranges::fill(line, 0);
    under_triangle(i, from_size[1], height,
                   [&, sums = line.data(), size = line.size()](int row, float weight) {
                     const std::uint8_t* const from = pixels + row * size;
#pragma omp simd
                     for (std::size_t at = 0; at < size; ++at) sums[at] += weight * from[at];
                   });
    for (int c = 0; c < channels; ++c) {
      for (int j = 0; j < width; ++j) {
        float sum = 0;
        for (const auto& [at, weight] : taps[j]) sum += weight * line[at + c];
        planes[c].levels[i * width + j] = sum;
      }
    }
  }
  return planes;
}

Plane blurred(const Plane& plane) {
  const int width = plane.width, height = plane.height;
  Plane across = plane, both = plane;
  for (int i = 0; i < height; ++i) {
    for (int j = 1; j + 1 < width; ++j)
      across.levels[i * width + j] =
          (plane.at(i, j - 1) + 2 * plane.at(i, j) + plane.at(i, j + 1)) / 4;
  }
  for (int i = 0; i < height; ++i) {
    const int above = std::max(i - 1, 0), below = std::min(i + 1, height - 1);
    for (int j = 0; j < width; ++j)
      both.levels[i * width + j] =
          (across.at(above, j) + 2 * across.at(i, j) + across.at(below, j)) / 4;
  }
  return both;
}

float Warp::reach() const {
  return std::max((std::abs(w[0]) + std::abs(w[1])) / 2 + std::abs(w[2]),
                  (std::abs(w[3]) + std::abs(w[4])) / 2 + std::abs(w[5]));
}

Plane warped(const Plane& plane, const Warp& warp) {
  Plane result = plane;
  for (int i = 0; i < plane.height; ++i) {
    for (int j = 0; j < plane.width; ++j) {
      const WarpedPoint point(plane, warp, i, j);
      result.levels[i * plane.width + j] = plane.between(point.row, point.column);
    }
  }
  return result;
}

Shift best_shift(const Plane& a, const Plane& b, int most) {
  const auto inner = [most](const Plane& plane, int down, int right, std::vector<float>& to) {
    to.clear();
    for (int i = most; i < plane.height - most; i += 2) {
      const float* const first = &plane.levels[(i + down) * plane.width + most + right];
      to.insert(to.end(), first, first + (plane.width - 2 * most));
    }
  };
  std::vector<float> of_a, of_b;
  inner(a, 0, 0, of_a);
  Shift best;
  for (int down = -most; down <= most; ++down) {
    for (int right = -most; right <= most; ++right) {
      inner(b, down, right, of_b);
      // Of two that fit alike, as along stripes, the smaller wins.
      const float correlation =
          correlation_of(of_a.data(), of_b.data(), static_cast<int>(of_a.size())) -
          1e-3F * (std::abs(down) + std::abs(right));
      if (correlation > best.correlation)
        best = {{{0, 0, 1.0F * right / a.width, 0, 0, 1.0F * down / a.height}}, correlation};
    }
  }
  return best;
}

Warp aligned(const Plane& a, const Plane& b, Warp warp, int rounds) {
  const float mean = std::reduce(a.levels.begin(), a.levels.end()) / a.levels.size();
  // Some thousands of points will do, if they meet every row and column, and so every thin line.
  int stride = a.width * a.height / 8000 + 1;
  while (std::gcd(stride, a.width - 2) > 1) ++stride;
  for (int round = 0; round < rounds; ++round) {
    WarpFit fit;
    for (int at = 0; at < (a.width - 2) * (a.height - 2); at += stride) {
      const int i = 1 + at / (a.width - 2), j = 1 + at % (a.width - 2);
      const WarpedPoint p(a, warp, i, j);
      const float there = b.between(p.row, p.column),
                  along_x = a.width * (a.at(i, j + 1) - a.at(i, j - 1)) / 2,
                  along_y = a.height * (a.at(i + 1, j) - a.at(i - 1, j)) / 2;
      if (std::isnan(there)) continue;
      fit.add({along_x * p.x, along_x * p.y, along_x, along_y * p.x, along_y * p.y, along_y,
               a.at(i, j) - mean, 1},
              there - mean);
    }
    const WarpFit::Row x = fit.solve();
    Warp step;
    for (int i = 0; i < 6; ++i) warp.w[i] -= step.w[i] = x[i] / std::max(x[6], 0.5F);
    if (step.reach() * a.width < 0.03F || !(warp.reach() < 0.25F)) break;
  }
  return warp;
}

EdgeVotes compare_edges(const Plane& a, const Plane& b) {
  constexpr int block = 4;
  // Rounding to bytes makes faint edges of its own.
  const float faint = 2 * block * block * (0.3F + std::pow(0.01F * a.deviation(), 2.0F));
  EdgeVotes votes;
  for (int top = 0; top + block < a.height; top += block) {
    for (int left = 0; left + block < a.width; left += block) {
      for (const int step : {1, a.width}) {
        float energy = 0, difference = 0;
        for (int k = 0; k < block * block; ++k) {
          const int at = (top + k / block) * a.width + left + k % block;
          const float of_a = a.levels[at + step] - a.levels[at],
                      of_b = b.levels[at + step] - b.levels[at];
          energy += of_a * of_a + of_b * of_b;
          difference += (of_a - of_b) * (of_a - of_b);
        }
        if (std::isnan(energy)) continue;
        const float weight = energy * energy / (energy * energy + faint * faint);
        votes.cast += weight;
        votes.against += weight * std::min(difference / (energy + 1e-6F), 1.0F);
      }
    }
  }
  return votes;
}

}  // namespace parsimony
