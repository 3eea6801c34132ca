// A code is a short copy of a vector, in bytes, with the lengths of all that it leaves out. Two
// codes give a lower bound on the distance between their vectors, which rules most centres out
// for a fraction of the work. docs/kmeans.md has the proof.
#pragma once

#include "kernels/cluster.h"

namespace parsimony {

// A byte b stands for scale * (b - zero_byte).
inline constexpr int zero_byte = 128;
// Rows use the whole byte. Centres use half, since AVX2 adds two products of bytes in 16 bits.
inline constexpr int row_levels = 127, center_levels = 63;
// A code's width is a multiple of the first, and at most the second, so that sums fit 32 bits.
inline constexpr int code_multiple = 16, widest_code = 16384;
// A projection is summed in runs of this many columns, and so rounds less.
inline constexpr int projection_run = 128;

// Of v = x - origin, its part p along the axes, and the p' that its bytes stand for.
struct CodeLengths {
  static constexpr int floats = 5;

  float scale;
  float error;      // at least |p - p'|
  float leading;    // at least |p| and |p'|
  float remainder;  // at least the length of v's part off the axes
  float whole;      // at most |v|; negative if v is too long for float32, and nothing is known

  PARSIMONY_HD static CodeLengths at(const float* lengths, Index i) {
    const float* const of = lengths + i * floats;
    return {of[0], of[1], of[2], of[3], of[4]};
  }
  PARSIMONY_HD void store(float* lengths, Index i) const {
    float* const of = lengths + i * floats;
    of[0] = scale, of[1] = error, of[2] = leading, of[3] = remainder, of[4] = whole;
  }
  PARSIMONY_HD float square() const { return whole < 0 ? -INFINITY : whole * whole; }
};

// Below |x - center|^2, given the product of their bytes.
PARSIMONY_HD inline float distance_bound(const CodeLengths& x, const CodeLengths& center,
                                         int product) {
  const float greatest_dot = x.scale * (center.scale * static_cast<float>(product)) +
                             x.error * center.leading + x.leading * center.error +
                             x.remainder * center.remainder;
  return x.square() + center.square() - 2 * greatest_dot;
}

// Encodes each row of x. Without axes a row keeps all its columns, and zeros fill the width.
struct Encode {
  int count, dim, width, levels;
  const float *x, *origin;
  const float* axes;    // null, or dim x width with orthonormal columns
  std::uint8_t* bytes;  // count x width
  float* lengths;       // count CodeLengths

  // What a vector whose largest part along an axis is `largest` is multiplied by, and rounded.
  PARSIMONY_HD float steps_per_unit(float largest) const {
    return static_cast<float>(levels) / fmaxf(largest, 0x1p-60F);
  }
  // From |v|^2, |p|^2 and |p - p'|^2 as float32 computed them, with room for every rounding.
  PARSIMONY_HD CodeLengths lengths_from(float scale, float whole_squared, float leading_squared,
                                        float error_squared) const {
    if (!(whole_squared < 0x1p120F)) return {0, 0, 0, 0, -1};
    constexpr float underflow = 0x1p-50F;
    const int additions = (dim < projection_run ? dim : projection_run) + dim / projection_run + 8;
    const float rounding =
        0x1p-24F * (static_cast<float>(dim + 64) +
                    (axes ? sqrtf(static_cast<float>(width)) * static_cast<float>(additions) : 0));
    const float whole = sqrtf(whole_squared);
    const float error = sqrtf(error_squared) + 2 * rounding * whole + underflow;
    const float off_axes = fmaxf(whole_squared - leading_squared, 0) + 4 * rounding * whole_squared;
    return {scale, error, sqrtf(leading_squared) + error, axes ? sqrtf(off_axes) + underflow : 0,
            whole * (1 - rounding)};
  }

  auto path() const { return std::tuple{dim, levels}; }
  Access access() const {
    return Access()
        .reads(x, Index{count} * dim)
        .reads(origin, dim)
        .reads(axes, Index{dim} * width)
        .writes(bytes, Index{count} * width)
        .writes(lengths, Index{count} * CodeLengths::floats);
  }
};
PARSIMONY_KERNELS(Encode)
PARSIMONY_TRIAL(Encode)

struct Codes {
  const std::uint8_t* bytes;
  const float* lengths;
};

// An exact Assign of contiguous rows, which measures only the centres that the codes leave.
struct AssignByCodes {
  Assign assign;
  int width;
  Codes rows, centers;  // on the same origin and axes, with row_levels and center_levels

  Access access() const {
    const Index count = assign.rows.count, k = assign.k;
    return assign.access()
        .reads(rows.bytes, count * width)
        .reads(rows.lengths, count * CodeLengths::floats)
        .reads(centers.bytes, k * width)
        .reads(centers.lengths, k * CodeLengths::floats);
  }
};
PARSIMONY_KERNELS(AssignByCodes)
PARSIMONY_TRIAL(AssignByCodes)

}  // namespace parsimony
