// Layer normalisation and GELU on vectors, for the kernels that run them alone or beside a product.
#if defined(PARSIMONY_CPU_TOKEN_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_TOKEN_MATH_H
#undef PARSIMONY_CPU_TOKEN_MATH_H
#else
#define PARSIMONY_CPU_TOKEN_MATH_H
#endif

#include "kernels/cpu/simd.h"
#include "kernels/transformer/tokens.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

// Returns the row's mean, and the inverse of its deviation.
template <class T>
HWY_INLINE std::pair<float, float> normalize_token(const LayerNormOf<T>& op, const T* x, T* y) {
  Vec sum = zeros();
  for_each_vector(op.width, [&](Index c, auto access) { sum += access.load(x + c); });
  const float mean = sum_of(sum) / op.width;
  const float squares = sum_of_squares(op.width, [&](Index c, auto access) {
    return access.keep(access.load(x + c) - splat(mean));
  });
  const float inverse = 1 / std::sqrt(squares / op.width + op.epsilon);
  for_each_vector(op.width, [=, weight = op.weight, bias = op.bias](Index c, auto access) {
    access.store(hn::MulAdd((access.load(x + c) - splat(mean)) * splat(inverse),
                            access.load(weight + c), access.load(bias + c)),
                 y + c);
  });
  return {mean, inverse};
}

HWY_INLINE Vec normal_density(Vec x) { return splat(0.39894228F) * decay(splat(-0.5F) * x * x); }

// The normal distribution's tail is Abramowitz and Stegun's 26.2.17, which is within 1e-7.
HWY_INLINE Vec normal_below(Vec x) {
  const Vec t = splat(1) / hn::MulAdd(splat(0.2316419F), hn::Abs(x), splat(1));
  Vec series = splat(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    series = hn::MulAdd(series, t, splat(term));
  const Vec tail = normal_density(x) * series * t;
  return hn::IfThenElse(x < zeros(), tail, splat(1) - tail);
}

// TanhGelu's two functions.
HWY_INLINE Vec tanh_below(Vec x) {
  const Vec z = x * hn::MulAdd(splat(TanhGelu::cubic), x * x, splat(TanhGelu::linear));
  const Vec odds = decay(hn::Neg(hn::Abs(z)));
  return hn::IfThenElse(x < zeros(), odds, splat(1)) / (splat(1) + odds);
}
HWY_INLINE Vec tanh_density(Vec x, Vec below) {
  return below * (splat(1) - below) *
         hn::MulAdd(splat(3 * TanhGelu::cubic), x * x, splat(TanhGelu::linear));
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
