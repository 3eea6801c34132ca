// One pixel at a time. Its squares go into a zero-padded line, so that a window's sum is a few
// shifted vector loads. The backward pass recomputes the bases instead of storing a tensor of them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/lrn.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"
#include "kernels/lrn.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr Index pixels_per_item = 64;

// One value per channel, with zeros on either side.
class Line {
 public:
  static Index size(const LrnShape& s) { return s.channels + s.size + lanes; }
  Line(const LrnShape& s, float* memory) : memory_(memory), window_(s.size) {
    std::fill_n(memory, size(s), 0.0F);
  }

  float* values() const { return memory_ + window_ / 2; }
  HWY_INLINE Vec window_sum(Index channel) const {
    Vec sum = load(memory_ + channel);
    for (int i = 1; i < window_; ++i) sum += load(memory_ + channel + i);
    return sum;
  }

 private:
  float* memory_;
  int window_;
};

template <class T, class Access>
HWY_INLINE Vec input(const LrnShape& s, const T* x, Access access) {
  return s.relu ? relu(access.load(x)) : access.load(x);
}

// Calls body(channel, access, base, base^-beta) across one pixel.
template <class T, class Body>
HWY_INLINE void for_each_factor(const LrnShape& s, const T* x, const Line& squares,
                                const Body& body) {
  for_each_vector(s.channels, [&](Index c, auto access) {
    const Vec value = input(s, x + c, access);
    store(value * value, squares.values() + c);
  });
  for_each_vector(s.channels, [&](Index c, auto access) {
    const Vec base = hn::MulAdd(splat(s.alpha / s.size), squares.window_sum(c), splat(s.k));
    body(c, access, base,
         s.beta == 0.75F ? splat(1) / hn::Sqrt(base * hn::Sqrt(base))
                         : exp(splat(-s.beta) * hn::Log(Floats{}, base)));
  });
}

template <class T>
void lrn_forward(Context& context, const LrnForwardOf<T>& op) {
  const LrnShape& s = op.shape;
  const ThreadScratch lines(context, Line::size(s));
  context.parallel_for(ceil_div<Index>(s.pixels, pixels_per_item), [&](Index item, int thread) {
    const Line squares(s, lines[thread]);
    const Index end = std::min<Index>((item + 1) * pixels_per_item, s.pixels) * s.channels;
    for (Index at = item * pixels_per_item * s.channels; at < end; at += s.channels) {
      for_each_factor(s, op.x + at, squares, [&](Index c, auto access, Vec, Vec factor) {
        access.store(input(s, op.x + at + c, access) * factor, op.y + at + c);
      });
    }
  });
}

template <class T>
void lrn_backward(Context& context, const LrnBackwardOf<T>& op) {
  const LrnShape& s = op.shape;
  const ThreadScratch lines(context, 3 * Line::size(s));
  context.parallel_for(ceil_div<Index>(s.pixels, pixels_per_item), [&](Index item, int thread) {
    const Line squares(s, lines[thread]), through_base(s, lines[thread] + Line::size(s));
    float* const directly = lines[thread] + 2 * Line::size(s);
    const Index end = std::min<Index>((item + 1) * pixels_per_item, s.pixels) * s.channels;
    for (Index at = item * pixels_per_item * s.channels; at < end; at += s.channels) {
      const T* const x = op.x + at;
      for_each_factor(s, x, squares, [&](Index c, auto access, Vec base, Vec factor) {
        const Vec direct = access.load(op.dy + at + c) * factor;
        store(direct, directly + c);
        store(access.keep(direct * input(s, x + c, access) / base), through_base.values() + c);
      });
      for_each_vector(s.channels, [&](Index c, auto access) {
        const Vec value = access.load(x + c), slope = splat(2 * s.alpha * s.beta / s.size) * value;
        const Vec gradient = hn::NegMulAdd(slope, through_base.window_sum(c), load(directly + c));
        access.store(s.relu ? hn::IfThenElseZero(value > zeros(), gradient) : gradient,
                     op.dx + at + c);
      });
    }
  });
}

PARSIMONY_BOTH_TYPES(LrnForward, lrn_forward)
PARSIMONY_BOTH_TYPES(LrnBackward, lrn_backward)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(LrnForward, lrn_forward)
PARSIMONY_DISPATCH_TYPED(LrnBackward, lrn_backward)
}  // namespace parsimony::cpu
#endif
