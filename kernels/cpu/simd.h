// Vector helpers. Highway compiles each CPU kernel file once per instruction set, in a namespace
// of its own, so this header's guard toggles instead of staying set.
#if defined(PARSIMONY_CPU_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_SIMD_H
#undef PARSIMONY_CPU_SIMD_H
#else
#define PARSIMONY_CPU_SIMD_H
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <algorithm>
#include <array>

#include "kernels/cluster.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/product.h"

// Defines cpu::run for an operation as `kernel`, compiled for the best instruction set at hand.
#define PARSIMONY_DISPATCH(Op, kernel) \
  HWY_EXPORT(kernel);                  \
  void run(Context& context, const Op& op) { HWY_DYNAMIC_DISPATCH(kernel)(context, op); }

// A kernel that is a template gets two names beside it, since Highway dispatches by name.
#define PARSIMONY_BOTH_TYPES(Op, kernel)                                                 \
  void kernel##_fp32(Context& context, const Op##Of<float>& op) { kernel(context, op); } \
  void kernel##_bf16(Context& context, const Op##Of<Bf16>& op) { kernel(context, op); }
#define PARSIMONY_DISPATCH_TYPED(Op, kernel) PARSIMONY_DISPATCH_AS(run, Op, kernel)
#define PARSIMONY_DISPATCH_AS(function, Op, kernel)          \
  HWY_EXPORT(kernel##_fp32);                                 \
  HWY_EXPORT(kernel##_bf16);                                 \
  void function(Context& context, const Op##Of<float>& op) { \
    HWY_DYNAMIC_DISPATCH(kernel##_fp32)(context, op);        \
  }                                                          \
  void function(Context& context, const Op##Of<Bf16>& op) {  \
    HWY_DYNAMIC_DISPATCH(kernel##_bf16)(context, op);        \
  }

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using Words = hn::RebindToUnsigned<Floats>;
using Shorts = hn::Rebind<std::uint16_t, Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;
using Vec = hn::Vec<Floats>;
inline constexpr int lanes = hn::MaxLanes(Floats{});

HWY_INLINE Vec splat(float value) { return hn::Set(Floats{}, value); }
HWY_INLINE Vec zeros() { return hn::Zero(Floats{}); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats{}, from); }
HWY_INLINE void store(Vec v, float* to) { hn::StoreU(v, Floats{}, to); }

HWY_INLINE hn::Vec<Words> bits_of(Vec v) { return hn::BitCast(Words{}, v); }
HWY_INLINE Vec widened(hn::Vec<Shorts> v) {
  return hn::BitCast(Floats{}, hn::ShiftLeft<16>(hn::PromoteTo(Words{}, v)));
}
// As Bf16's constructor rounds, in the low half of each word.
HWY_INLINE hn::Vec<Words> nearest_bf16(Vec v) {
  const auto bits = bits_of(hn::IfThenElse(hn::IsNaN(v), splat(NAN), v));
  const auto odd = hn::ShiftRight<16>(bits) & hn::Set(Words{}, 1);
  return hn::ShiftRight<16>(bits + hn::Set(Words{}, 0x7FFF) + odd);
}
HWY_INLINE hn::Vec<Shorts> narrowed(Vec v) { return hn::TruncateTo(Shorts{}, nearest_bf16(v)); }
template <class T>
HWY_INLINE Vec rounded_to(Vec v) {
  return is_bf16<T> ? hn::BitCast(Floats{}, hn::ShiftLeft<16>(nearest_bf16(v))) : v;
}
HWY_INLINE Vec load(const Bf16* from) { return widened(hn::LoadU(Shorts{}, &from->bits)); }
HWY_INLINE void store(Vec v, Bf16* to) { hn::StoreU(narrowed(v), Shorts{}, &to->bits); }

HWY_INLINE float sum_of(Vec v) { return hn::GetLane(hn::SumOfLanes(Floats{}, v)); }

// Max(x, 0) would lose a NaN.
HWY_INLINE Vec relu(Vec x) { return hn::IfThenZeroElse(x < zeros(), x); }

HWY_INLINE Vec exp(Vec x) {
  const Vec in_range = hn::Min(hn::Max(x, splat(-104)), splat(88));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Floats{}, in_range));
}

// exp(x) for x <= 0, or a little above. NaN stays NaN. It takes half of exp()'s instructions.
HWY_INLINE Vec decay(Vec x) {
  x = hn::IfThenElse(x < splat(-87), splat(-87), x) * splat(1.44269504F);
  const Vec shifted = x + splat(0x1.8p23F), rest = x - (shifted - splat(0x1.8p23F));
  Vec power = splat(1.32764719e-3F);
  for (const float term :
       {9.67554133e-3F, 5.55071327e-2F, 2.40221197e-1F, 6.93146967e-1F, 1.00000007F})
    power = hn::MulAdd(power, rest, splat(term));
  return power * hn::BitCast(Floats{}, hn::ShiftLeft<23>(bits_of(shifted)) + bits_of(splat(1)));
}

// Memory access for a whole vector. Bytes and bfloat16 travel as floats.
struct Whole {
  static HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats{}, from); }
  static HWY_INLINE void store(Vec v, float* to) { hn::StoreU(v, Floats{}, to); }
  static HWY_INLINE Vec load(const Bf16* from) { return HWY_NAMESPACE::load(from); }
  static HWY_INLINE void store(Vec v, Bf16* to) { HWY_NAMESPACE::store(v, to); }
  static HWY_INLINE Vec load(const std::uint8_t* from) {
    return hn::ConvertTo(Floats{}, hn::PromoteTo(Ints{}, hn::LoadU(Bytes{}, from)));
  }
  static HWY_INLINE void store(Vec v, std::uint8_t* to) {
    hn::StoreU(hn::DemoteTo(Bytes{}, hn::ConvertTo(Ints{}, v)), Bytes{}, to);
  }
  static HWY_INLINE Vec keep(Vec v) { return v; }
  static HWY_INLINE Vec load_or(float, const float* from) { return load(from); }
};

// The same for the first `count` lanes; the others load as zero.
struct Tail {
  int count;

  template <class T>
  HWY_INLINE Vec load(const T* from) const {
    if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
      return hn::MaskedLoad(hn::FirstN(Floats{}, count), Floats{}, from);
    } else if constexpr (is_bf16<T> && !HWY_MEM_OPS_MIGHT_FAULT) {
      return widened(hn::MaskedLoad(hn::FirstN(Shorts{}, count), Shorts{}, &from->bits));
    }
    T values[lanes] = {};
    std::copy_n(from, std::min(count, lanes), values);
    return Whole::load(values);
  }
  template <class T>
  HWY_INLINE void store(Vec v, T* to) const {
    if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
      return hn::BlendedStore(v, hn::FirstN(Floats{}, count), Floats{}, to);
    } else if constexpr (is_bf16<T> && !HWY_MEM_OPS_MIGHT_FAULT) {
      return hn::BlendedStore(narrowed(v), hn::FirstN(Shorts{}, count), Shorts{}, &to->bits);
    }
    T values[lanes];
    Whole::store(v, values);
    std::copy_n(values, std::min(count, lanes), to);
  }
  HWY_INLINE Vec keep(Vec v) const { return hn::IfThenElseZero(hn::FirstN(Floats{}, count), v); }
  HWY_INLINE Vec load_or(float other, const float* from) const {
    return hn::IfThenElse(hn::FirstN(Floats{}, count), load(from), splat(other));
  }
};

// Calls body(i, access) for each vector of a range, so that one body serves the tail too.
template <class Body>
HWY_INLINE void for_each_vector(Range range, const Body& body) {
  Index i = range.begin;
  for (; i + lanes <= range.end; i += lanes) body(i, Whole{});
  if (i < range.end) body(i, Tail{static_cast<int>(range.end - i)});
}

template <class Body>
HWY_INLINE void for_each_vector(Index count, const Body& body) {
  for_each_vector(Range{0, count}, body);
}

template <class T>
HWY_INLINE void put(Vec value, T* to, Write write, auto access) {
  access.store(write == Write::accumulate ? value + access.load(to) : value, to);
}

template <class From, class To>
HWY_INLINE void copy(const From* from, Index count, To* to) {
  for_each_vector(count,
                  [=](Index i, auto access) { access.store(access.load(from + i), to + i); });
}

template <class T>
HWY_INLINE void add(const T* from, Index count, float* to) {
  for_each_vector(count, [=](Index i, auto access) {
    access.store(access.load(to + i) + access.load(from + i), to + i);
  });
}

// The sum of value(i, access)^2 over 0..count-1, in four chains to hide the FMA's latency.
template <class Value>
HWY_INLINE float sum_of_squares(Index count, const Value& value) {
  Vec sums[4] = {zeros(), zeros(), zeros(), zeros()};
  Index i = 0;
  while (i + 4 * lanes <= count) {
    for (Vec& sum : sums) {
      const Vec v = value(i, Whole{});
      sum = hn::MulAdd(v, v, sum);
      i += lanes;
    }
  }
  Vec total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for_each_vector(Range{i, count}, [&](Index at, auto access) {
    const Vec v = value(at, access);
    total = hn::MulAdd(v, v, total);
  });
  return sum_of(total);
}

// to[j * to_stride + i] = row(i)[j], in 4 x 4 blocks.
template <class Row>
HWY_INLINE void transpose(int rows, int columns, const Row& row, float* to, Index to_stride) {
  using T = std::remove_pointer_t<decltype(row(0))>;
  int i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<float> quad;
  const auto four = [quad](T* from) {
    if constexpr (is_bf16<T>) {
      const auto halves = hn::LoadU(hn::Full64<std::uint16_t>{}, &from->bits);
      return hn::BitCast(quad,
                         hn::ShiftLeft<16>(hn::PromoteTo(hn::Full128<std::uint32_t>{}, halves)));
    } else {
      return hn::LoadU(quad, from);
    }
  };
  for (; i + 4 <= rows; i += 4) {
    const std::array<T*, 4> from = {row(i), row(i + 1), row(i + 2), row(i + 3)};
    int j = 0;
    for (; j + 4 <= columns; j += 4) {
      const auto a = four(from[0] + j), b = four(from[1] + j);
      const auto c = four(from[2] + j), d = four(from[3] + j);
      const auto ac_low = hn::InterleaveLower(quad, a, c),
                 ac_high = hn::InterleaveUpper(quad, a, c);
      const auto bd_low = hn::InterleaveLower(quad, b, d),
                 bd_high = hn::InterleaveUpper(quad, b, d);
      float* block = to + j * to_stride + i;
      hn::StoreU(hn::InterleaveLower(quad, ac_low, bd_low), quad, block);
      hn::StoreU(hn::InterleaveUpper(quad, ac_low, bd_low), quad, block + to_stride);
      hn::StoreU(hn::InterleaveLower(quad, ac_high, bd_high), quad, block + 2 * to_stride);
      hn::StoreU(hn::InterleaveUpper(quad, ac_high, bd_high), quad, block + 3 * to_stride);
    }
    for (; j < columns; ++j) {
      for (int r = 0; r < 4; ++r) to[j * to_stride + i + r] = from[r][j];
    }
  }
#endif
  for (; i < rows; ++i) {
    T* from = row(i);
    for (int j = 0; j < columns; ++j) to[j * to_stride + i] = from[j];
  }
}

template <class T>
HWY_INLINE void transpose(int rows, int columns, const T* from, Index from_stride, float* to,
                          Index to_stride) {
  transpose(
      rows, columns, [=](int i) { return from + i * from_stride; }, to, to_stride);
}

// Defined in product.cpp and cluster.cpp, for other kernels of the same instruction set.
inline constexpr int panel_width = 2 * lanes;
void multiply(const Product& product);
// The gradient goes to `dx`, where the first of those groups starts, instead of op.dx.
double pull_groups(const ClusterPenalty& op, Range groups, float* dx);
double pull_groups(const ClusterPenaltyOf<Bf16>& op, Range groups, float* dx);

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
