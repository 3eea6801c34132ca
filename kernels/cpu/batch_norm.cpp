// A work item is a band of rows, read in memory order with vectors across the channels. The
// channels' constants, and a band's sums, stay in L1.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/batch_norm.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

Index band_rows(int channels) { return std::clamp<Index>(2 * stream_grain / channels, 32, 512); }

// Calls body(element, channel, access) for each vector of a band.
template <class Body>
HWY_INLINE void for_each_in_band(Range rows, int channels, const Body& body) {
  for (Index row = rows.begin; row < rows.end; ++row)
    for_each_vector(channels, [&](Index c, auto access) { body(row * channels + c, c, access); });
}

// terms(element, channel, access, first, second) adds to two sums. Calls finish(channel, both).
template <class Terms, class Finish>
HWY_INLINE void sum_channels(Context& context, int rows, int channels, const Terms& terms,
                             const Finish& finish) {
  const Index grain = band_rows(channels), bands = ceil_div<Index>(rows, grain),
              pitch = round_up(channels, lanes);
  const Scratch<float> sums(context, bands * 2 * pitch);
  context.parallel_ranges(rows, grain, [&](Range band) {
    float* const to = &sums[band.begin / grain * 2 * pitch];
    std::fill_n(to, 2 * pitch, 0.0F);
    for (Index row = band.begin; row < band.end; row += 4) {  // four rows to each visit of the sums
      for_each_vector(channels, [&](Index c, auto access) {
        Vec first = zeros(), second = zeros();
        for (Index r = row; r < std::min(row + 4, band.end); ++r)
          terms(r * channels + c, c, access, first, second);
        store(load(to + c) + first, to + c);
        store(load(to + pitch + c) + second, to + pitch + c);
      });
    }
  });
  for (int c = 0; c < channels; ++c) {
    double first = 0, second = 0;
    for (Index band = 0; band < bands; ++band) {
      first += sums[2 * band * pitch + c];
      second += sums[(2 * band + 1) * pitch + c];
    }
    finish(c, first, second);
  }
}

struct Constants {
  Scratch<float> mean, slope;

  Constants(Context& context, const auto& of)
      : mean(context, of.channels), slope(context, of.channels) {
    for (int c = 0; c < of.channels; ++c) {
      const ChannelStatistics channel = of.channel(c);
      mean[c] = channel.mean;
      slope[c] = channel.slope;
    }
  }
  HWY_INLINE Vec centred(const auto& of, Index i, Index c, auto access) const {
    return access.load(of.x + i) - access.load(&mean[c]);
  }
  HWY_INLINE Vec output(const auto& of, Vec centred, Index c, auto access) const {
    return hn::MulAdd(access.load(&slope[c]), centred, access.load(of.bias + c));
  }
  HWY_INLINE Vec passed(const auto& op, Vec centred, Index i, Index c, auto access) const {
    if (!op.of.relu) return access.load(op.dy + i);
    const Vec y = op.y ? access.load(op.y + i) : output(op.of, centred, c, access);
    return hn::IfThenElseZero(y > zeros(), access.load(op.dy + i));
  }
};

template <class T>
void channel_moments(Context& context, const ChannelMomentsOf<T>& op) {
  sum_channels(
      context, op.rows, op.channels,
      [x = op.x](Index i, Index c, auto access, Vec& sum, Vec& squares) {
        const Vec value = access.load(x + i) - access.load(x + c);
        sum += value;
        squares = hn::MulAdd(value, value, squares);
      },
      [&](int c, double sum, double squares) { op.finish(c, op.x[c], sum, squares); });
}

template <class T>
void normalize(Context& context, const NormalizeOf<T>& op) {
  const Constants constants(context, op.of);
  context.parallel_ranges(op.of.rows, band_rows(op.of.channels), [&](Range band) {
    for_each_in_band(band, op.of.channels, [&, op](Index i, Index c, auto access) {
      Vec y = constants.output(op.of, constants.centred(op.of, i, c, access), c, access);
      if (op.residual) y += access.load(op.residual + i);
      access.store(op.of.relu ? relu(y) : y, op.y + i);
    });
  });
  for (int c = 0; op.of.moments && c < op.of.channels; ++c) op.update_running(c, op.of.channel(c));
}

template <class T>
void normalize_sums(Context& context, const NormalizeSumsOf<T>& op) {
  const Constants constants(context, op.of);
  sum_channels(
      context, op.of.rows, op.of.channels,
      [&, op](Index i, Index c, auto access, Vec& sum, Vec& products) {
        const Vec centred = constants.centred(op.of, i, c, access),
                  g = constants.passed(op, centred, i, c, access);
        sum += g;
        products = hn::MulAdd(g, centred, products);
      },
      [&](int c, double sum, double products) {
        op.dbias[c] = static_cast<float>(sum);
        op.dweight[c] = static_cast<float>(products * op.of.channel(c).inverse_deviation);
      });
}

template <class T>
void normalize_backward(Context& context, const NormalizeBackwardOf<T>& op) {
  const Constants constants(context, op.of);
  const Scratch<float> offset(context, op.of.channels), tilt(context, op.of.channels);
  for (int c = 0; c < op.of.channels; ++c) {
    const auto correction = op.correction(c, op.of.channel(c));
    offset[c] = correction.offset;
    tilt[c] = correction.tilt;
  }
  context.parallel_ranges(op.of.rows, band_rows(op.of.channels), [&](Range band) {
    for_each_in_band(band, op.of.channels, [&, op](Index i, Index c, auto access) {
      const Vec centred = constants.centred(op.of, i, c, access),
                g = constants.passed(op, centred, i, c, access);
      const Vec correction = hn::MulAdd(access.load(&tilt[c]), centred, access.load(&offset[c]));
      if (op.dx)
        access.store(hn::MulSub(access.load(&constants.slope[c]), g, correction), op.dx + i);
      if (op.dresidual) access.store(g, op.dresidual + i);
    });
  });
}

PARSIMONY_BOTH_TYPES(ChannelMoments, channel_moments)
PARSIMONY_BOTH_TYPES(Normalize, normalize)
PARSIMONY_BOTH_TYPES(NormalizeSums, normalize_sums)
PARSIMONY_BOTH_TYPES(NormalizeBackward, normalize_backward)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(ChannelMoments, channel_moments)
PARSIMONY_DISPATCH_TYPED(Normalize, normalize)
PARSIMONY_DISPATCH_TYPED(NormalizeSums, normalize_sums)
PARSIMONY_DISPATCH_TYPED(NormalizeBackward, normalize_backward)
}  // namespace parsimony::cpu
#endif
