// y[c] = x[c] * base[c]^-beta, where base sums the squares of the nearby channels, in NHWC.
//
// With a window of 5 a thread takes 16 bytes of channels and the four on either side, which come
// from L1, so each direction is one pass. In general it takes one element, and the backward pass is
// two.
#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

struct Neighborhood {
  LrnShape s;
  Divisor by_channels{s.channels};

  __device__ float input(float x) const { return s.relu && x < 0 ? 0 : x; }
  __device__ float gated(float input, float gradient) const {
    return s.relu && !(input > 0) ? 0 : gradient;
  }
  __device__ float per_cell() const { return s.alpha / static_cast<float>(s.size); }

  template <class Term>
  __device__ float sum(Index i, const Term& term) const {
    const int channel = by_channels.divide(static_cast<int>(i)).remainder;
    float total = 0;
    for (int apart = -min(s.size / 2, channel); apart <= min(s.size / 2, s.channels - 1 - channel);
         ++apart)
      total += term(i + apart);
    return total * per_cell();
  }
  template <class T>
  __device__ float base(const T* x, Index i) const {
    return s.k + sum(i, [&](Index j) { return input(x[j]) * input(x[j]); });
  }
};

// A thread's channels, from number 4 on, with four more on either side. Zeros lie past a pixel's
// ends.
template <class T>
struct Nearby {
  static constexpr int width = full_width<T>;
  float values[width + 8];

  __device__ Nearby(const Neighborhood& near, const T* from, int offset, bool is_input) {
    const int channel = near.by_channels.divide(offset).remainder;
    const auto before = channel > 0 ? load_floats<4>(from + offset - 4) : Pack<4>{},
               after = channel + width < near.s.channels ? load_floats<4>(from + offset + width)
                                                         : Pack<4>{};
    const auto own = load_floats<width>(from + offset);
#pragma unroll
    for (int i = 0; i < width + 8; ++i) {
      const float value = i < 4           ? before[i % 4]
                          : i < width + 4 ? own[(i + width - 4) % width]
                                          : after[i % 4];
      values[i] = is_input ? near.input(value) : value;
    }
  }
  __device__ float base(const Neighborhood& near, int at) const {
    float squares = 0;
#pragma unroll
    for (int i = at - 2; i <= at + 2; ++i) squares += values[i] * values[i];
    return near.s.k + near.per_cell() * squares;
  }
};

template <class T, class... Others>
bool suits_packs(const LrnShape& s, const T* x, const Others*... arrays) {
  return s.size == 5 && s.k > 0 && packs_of<full_width<T>>(s.channels, x, arrays...);
}

template <class T>
void lrn_by_elements(Context& context, const LrnForwardOf<T>& op) {
  const Neighborhood near{op.shape};
  for_each(context, op.shape.elements(), [=] __device__(Index i) {
    op.y[i] = T(near.input(op.x[i]) * __powf(near.base(op.x, i), -op.shape.beta));
  });
}

template <class T>
void lrn_by_packs(Context& context, const LrnForwardOf<T>& op) {
  const Neighborhood near{op.shape};
  for_each<is_bf16<T> ? 4 : 6>(
      context, op.shape.elements() / full_width<T>, [=] __device__(Index item) {
        const int offset = full_width<T> * static_cast<int>(item);
        const Nearby<T> x(near, op.x, offset, true);
        Pack<full_width<T>> y;
#pragma unroll
        for (int i = 0; i < full_width<T>; ++i)
          y[i] = x.values[4 + i] * __powf(x.base(near, 4 + i), -op.shape.beta);
        store_floats(op.y + offset, y);
      });
}

template <class T, int Width = full_width<T>>
__device__ __forceinline__ Pack<Width> lrn_gradient(const Neighborhood& near, const Nearby<T>& x,
                                                    const Nearby<T>& dy) {
  float direct[Width + 8], through_base[Width + 8];
#pragma unroll
  for (int i = 2; i < Width + 6; ++i) {
    const float base = x.base(near, i), share = dy.values[i] * __powf(base, -near.s.beta - 1);
    direct[i] = share * base;
    through_base[i] = share * x.values[i];
  }
  Pack<Width> dx;
#pragma unroll
  for (int i = 4; i < Width + 4; ++i) {
    float sum = 0;
#pragma unroll
    for (int j = i - 2; j <= i + 2; ++j) sum += through_base[j];
    dx[i - 4] =
        near.gated(x.values[i], direct[i] - 2 * near.s.beta * near.per_cell() * x.values[i] * sum);
  }
  return dx;
}

template <class T>
void lrn_gradient_by_packs(Context& context, const LrnBackwardOf<T>& op) {
  const Neighborhood near{op.shape};
  for_each(context, op.shape.elements() / full_width<T>, [=] __device__(Index item) {
    const int offset = full_width<T> * static_cast<int>(item);
    store_floats(op.dx + offset, lrn_gradient(near, Nearby<T>(near, op.x, offset, true),
                                              Nearby<T>(near, op.dy, offset, false)));
  });
}

template <class T>
void lrn_gradient_by_elements(Context& context, const LrnBackwardOf<T>& op) {
  const Neighborhood near{op.shape};
  const Index count = op.shape.elements();
  const Scratch<float> scratch(context.workspace(), count);
  float* const dbase = scratch.data();
  for_each(context, count, [=] __device__(Index i) {
    dbase[i] = -op.shape.beta * op.dy[i] * near.input(op.x[i]) *
               __powf(near.base(op.x, i), -op.shape.beta - 1);
  });
  for_each(context, count, [=] __device__(Index i) {
    const float direct = op.dy[i] * __powf(near.base(op.x, i), -op.shape.beta);
    op.dx[i] = T(
        near.gated(op.x[i], direct + 2 * op.x[i] * near.sum(i, [&](Index j) { return dbase[j]; })));
  });
}

template <class T>
Candidates<LrnForwardOf<T>> ways_to_lrn() {
  const auto fit = [](Context&, const LrnForwardOf<T>& op) {
    return fit_if(suits_packs(op.shape, op.x, op.y));
  };
  return {{"lrn-5", fit, lrn_by_packs<T>}, {"general", always, lrn_by_elements<T>}};
}

template <class T>
Candidates<LrnBackwardOf<T>> ways_to_lrn_gradient() {
  const auto fit = [](Context&, const LrnBackwardOf<T>& op) {
    return fit_if(suits_packs(op.shape, op.x, op.dy, op.dx) && op.dx != op.dy);
  };
  return {{"lrn-5", fit, lrn_gradient_by_packs<T>},
          {"general", always, lrn_gradient_by_elements<T>}};
}

PARSIMONY_CHOOSE_AMONG(LrnForward, ways_to_lrn)
PARSIMONY_RUN_TYPED(LrnForward, run_chosen)
PARSIMONY_CHOOSE_AMONG(LrnBackward, ways_to_lrn_gradient)
PARSIMONY_RUN_TYPED(LrnBackward, run_chosen)

}  // namespace parsimony::cuda
