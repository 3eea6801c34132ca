// y[c] = x[c] * base[c]^-beta, where base sums the squares of the nearby channels, in NHWC.
//
// With a window of 5 a thread takes four channels and the four on either side, which come from L1,
// so each direction is one pass. In general it takes one element, and the backward pass is two.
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
  __device__ float base(const float* x, Index i) const {
    return s.k + sum(i, [&](Index j) { return input(x[j]) * input(x[j]); });
  }
};

// Twelve channels round a thread's four, which are numbers 4 to 7. Zeros lie past a pixel's ends.
struct Twelve {
  float values[12];

  __device__ Twelve(const Neighborhood& near, const float* from, int offset, bool is_input) {
    const int channel = near.by_channels.divide(offset).remainder;
#pragma unroll
    for (int n = 0; n < 3; ++n) {
      const int apart = 4 * n - 4;
      const auto four = within(channel + apart, near.s.channels)
                            ? load<Pack<4>>(from + offset + apart)
                            : Pack<4>{};
#pragma unroll
      for (int i = 0; i < 4; ++i) values[4 * n + i] = is_input ? near.input(four[i]) : four[i];
    }
  }
  __device__ float base(const Neighborhood& near, int at) const {
    float squares = 0;
#pragma unroll
    for (int i = at - 2; i <= at + 2; ++i) squares += values[i] * values[i];
    return near.s.k + near.per_cell() * squares;
  }
};

template <class... Floats>
bool suits_twelves(const LrnShape& s, const Floats*... arrays) {
  return s.size == 5 && s.k > 0 && packs_of_four(s.channels, arrays...);
}

void lrn_by_elements(Context& context, const LrnForward& op) {
  const Neighborhood near{op.shape};
  for_each(context, op.shape.elements(), [=] __device__(Index i) {
    op.y[i] = near.input(op.x[i]) * __powf(near.base(op.x, i), -op.shape.beta);
  });
}

void lrn_by_twelves(Context& context, const LrnForward& op) {
  const Neighborhood near{op.shape};
  for_each<6>(context, op.shape.elements() / 4, [=] __device__(Index item) {
    const int offset = 4 * static_cast<int>(item);
    const Twelve x(near, op.x, offset, true);
    Pack<4> y;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      y[i] = x.values[4 + i] * __powf(x.base(near, 4 + i), -op.shape.beta);
    store(op.y + offset, y);
  });
}

__device__ inline Pack<4> lrn_gradient(const Neighborhood& near, const Twelve& x,
                                       const Twelve& dy) {
  float direct[12], through_base[12];
#pragma unroll
  for (int i = 2; i < 10; ++i) {
    const float base = x.base(near, i), share = dy.values[i] * __powf(base, -near.s.beta - 1);
    direct[i] = share * base;
    through_base[i] = share * x.values[i];
  }
  Pack<4> dx;
#pragma unroll
  for (int i = 4; i < 8; ++i) {
    float sum = 0;
#pragma unroll
    for (int j = i - 2; j <= i + 2; ++j) sum += through_base[j];
    dx[i - 4] =
        near.gated(x.values[i], direct[i] - 2 * near.s.beta * near.per_cell() * x.values[i] * sum);
  }
  return dx;
}

void lrn_gradient_by_twelves(Context& context, const LrnBackward& op) {
  const Neighborhood near{op.shape};
  for_each(context, op.shape.elements() / 4, [=] __device__(Index item) {
    const int offset = 4 * static_cast<int>(item);
    store(op.dx + offset,
          lrn_gradient(near, Twelve(near, op.x, offset, true), Twelve(near, op.dy, offset, false)));
  });
}

void lrn_gradient_by_elements(Context& context, const LrnBackward& op) {
  const Neighborhood near{op.shape};
  const Index count = op.shape.elements();
  const Scratch<float> scratch(context.workspace(), count);
  float* const dbase = scratch.data();
  for_each(context, count, [=] __device__(Index i) {
    const float base = near.base(op.x, i), direct = op.dy[i] * __powf(base, -op.shape.beta);
    op.dx[i] = direct;
    dbase[i] = -op.shape.beta * direct * near.input(op.x[i]) / base;
  });
  for_each(context, count, [=] __device__(Index i) {
    op.dx[i] = near.gated(op.x[i],
                          op.dx[i] + 2 * op.x[i] * near.sum(i, [&](Index j) { return dbase[j]; }));
  });
}

Candidates<LrnForward> candidates(const Context&, const LrnForward&) {
  const auto fit = [](Context&, const LrnForward& op) {
    return fit_if(suits_twelves(op.shape, op.x, op.y));
  };
  return {{"lrn-5", fit, lrn_by_twelves}, {"general", always, lrn_by_elements}};
}

Candidates<LrnBackward> candidates(const Context&, const LrnBackward&) {
  const auto fit = [](Context&, const LrnBackward& op) {
    return fit_if(suits_twelves(op.shape, op.x, op.dy, op.dx) && op.dx != op.dy);
  };
  return {{"lrn-5", fit, lrn_gradient_by_twelves}, {"general", always, lrn_gradient_by_elements}};
}

void run(Context& context, const LrnForward& op) { run_chosen(context, op); }
void run(Context& context, const LrnBackward& op) { run_chosen(context, op); }

}  // namespace parsimony::cuda
