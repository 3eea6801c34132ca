#include "datasets/likeness/sketch_index.h"

#include <cmath>
#include <numeric>
#include <random>
#include <span>

namespace parsimony {

static float product_of(const std::array<float, 64>& a, const std::array<float, 64>& b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

static float sketch_correlation(const Sketch& a, const Sketch& b) {
  int of_a = 0, of_b = 0, aa = 0, bb = 0, ab = 0;
#pragma omp simd reduction(+ : of_a, of_b, aa, bb, ab)
  for (std::size_t i = 0; i < a.grey.size(); ++i) {
    const int x = a.grey[i], y = b.grey[i];
    of_a += x, of_b += y, aa += x * x, bb += y * y, ab += x * y;
  }
  const double count = a.grey.size();
  return static_cast<float>(
      (count * ab - 1.0 * of_a * of_b) /
      std::sqrt((count * aa - 1.0 * of_a * of_a) * (count * bb - 1.0 * of_b * of_b) + 1));
}

// Half of the local mean comes off, or the sky above the ground would be most of every outline.
SketchIndex::Outline SketchIndex::outline_of(const Sketch& sketch) {
  const Plane small = resampled(sketch.grey.data(), {Sketch::side, Sketch::side}, 1, {8, 8})[0],
              smooth = blurred(blurred(small));
  Outline outline;
  for (std::size_t i = 0; i < outline.size(); ++i)
    outline[i] = small.levels[i] - smooth.levels[i] / 2;
  const float mean = std::reduce(outline.begin(), outline.end()) / outline.size();
  for (float& value : outline) value -= mean;
  // A blank frame has no shape, and is known by its colour.
  outline[0] += 1e-2F * mean, outline[1] += 1e-2F * sketch.tints[0],
      outline[2] += 1e-2F * sketch.tints[1], outline[3] += 1;
  const float length = std::sqrt(product_of(outline, outline));
  for (float& value : outline) value /= length;
  return outline;
}

SketchIndex::Codes SketchIndex::codes_of(const Outline& outline) const {
  constexpr int bits = 24;
  static const std::vector<Outline> directions = [] {
    std::mt19937 random(0);
    std::vector<Outline> all(std::size_t{lists} * bits);
    for (Outline& direction : all)
      std::ranges::generate(direction, [&] { return random() % 2 == 0 ? 1 : -1; });
    return all;
  }();
  Outline centred;
  std::ranges::transform(outline, mean_, centred.begin(), std::minus{});
  Codes codes{};
  for (int i = 0; i < lists * bits; ++i)
    codes[i / bits] = 2 * codes[i / bits] + (product_of(centred, directions[i]) > 0 ? 1 : 0);
  return codes;
}

SketchIndex::SketchIndex(const std::vector<const Sketch*>& sketches)
    : sketches_(sketches), outlines_(sketches.size()) {
  const int count = static_cast<int>(sketches.size());
#pragma omp parallel for
  for (int i = 0; i < count; ++i) outlines_[i] = outline_of(*sketches[i]);
  for (const Outline& outline : outlines_) {
    for (std::size_t j = 0; j < outline.size(); ++j) mean_[j] += outline[j] / count;
  }
  for (auto& list : sorted_) list.resize(count);
#pragma omp parallel for
  for (int i = 0; i < count; ++i) {
    const Codes codes = codes_of(outlines_[i]);
    for (int list = 0; list < lists; ++list) sorted_[list][i] = {codes[list], i};
  }
  for (auto& list : sorted_) std::ranges::sort(list);
}

// In a tiny image two pixels are a whole cell of the outline, so it is looked up shifted as well.
std::vector<int> SketchIndex::candidates(const Sketch& sketch,
                                         const std::function<bool(int)>& wanted) const {
  constexpr int tiny = 20, step = 3, side = Sketch::side;
  std::vector<int> numbers;
  for (const auto& [order, number] : nearest(sketch, wanted)) numbers.push_back(number);
  if (std::min(sketch.width, sketch.height) > tiny) return numbers;
  std::vector<std::pair<float, int>> more;
  for (const int down : {-step, 0, step}) {
    for (const int right : {-step, 0, step}) {
      Sketch shifted = sketch;
      for (int i = 0; i < side * side; ++i)
        shifted.grey[i] = sketch.grey[std::clamp(i / side + down, 0, side - 1) * side +
                                      std::clamp(i % side + right, 0, side - 1)];
      const auto found = nearest(shifted, [&](int other) {
        return wanted(other) && std::ranges::count(numbers, other) == 0;
      });
      if (!found.empty()) more.push_back(found[0]);
    }
  }
  std::ranges::sort(more);
  for (const auto& [order, number] : std::span(more).first(std::min<std::size_t>(more.size(), 3)))
    numbers.push_back(number);
  return numbers;
}

std::vector<std::pair<float, int>> SketchIndex::nearest(
    const Sketch& sketch, const std::function<bool(int)>& wanted) const {
  constexpr std::ptrdiff_t window = 12, shortlisted = 128, by_outline = 2, by_detail = 3;
  const Outline outline = outline_of(sketch);
  const Codes codes = codes_of(outline);
  std::vector<int> numbers;
  for (int list = 0; list < lists; ++list) {
    const auto& sorted = sorted_[list];
    const auto place = std::ranges::lower_bound(sorted, std::pair(codes[list], 0)) - sorted.begin();
    for (auto at = std::max<std::ptrdiff_t>(place - window, 0);
         at < std::min(place + window, std::ssize(sorted)); ++at)
      numbers.push_back(sorted[at].second);
  }
  std::ranges::sort(numbers);
  std::vector<std::pair<float, int>> best;
  for (const int number : std::span(numbers.begin(), std::unique(numbers.begin(), numbers.end()))) {
    if (wanted(number)) best.emplace_back(-product_of(outline, outlines_[number]), number);
  }
  std::ranges::sort(best);
  // Those whose outlines are far behind the best one's are not worth a closer look.
  while (std::ssize(best) > shortlisted ||
         (std::ssize(best) > by_outline + by_detail && best.back().first > best[0].first + 0.05F))
    best.pop_back();
  // An outline survives a shift or a crop, but only the details tell pages of one layout apart.
  const auto rest = best.begin() + std::min(by_outline, std::ssize(best));
  for (auto& [order, number] : std::span(rest, best.end()))
    order = -sketch_correlation(sketch, *sketches_[number]);
  std::sort(rest, best.end());
  best.resize(std::min(std::ssize(best), by_outline + by_detail));
  return best;
}

}  // namespace parsimony
