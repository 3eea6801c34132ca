// y[c] = x[c] * base[c]^-beta, where base sums the squares of the nearby channels, in NHWC.
// A thread takes one element; its neighbours' values come from L1.
#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

struct Neighborhood {
  LrnShape s;
  Divisor by_channels;

  explicit Neighborhood(const LrnShape& shape) : s(shape), by_channels(shape.channels) {}

  Index size() const { return Index{s.pixels} * s.channels; }

  template <class Term>
  __device__ float sum(Index i, const Term& term) const {
    const int channel = by_channels.divide(static_cast<int>(i)).remainder;
    float total = 0;
    for (int apart = -min(s.size / 2, channel); apart <= min(s.size / 2, s.channels - 1 - channel);
         ++apart)
      total += term(i + apart);
    return total * s.alpha / static_cast<float>(s.size);
  }
  __device__ float base(const float* x, Index i) const {
    return s.k + sum(i, [x](Index j) { return x[j] * x[j]; });
  }
  __device__ float factor(float base) const { return exp2f(-s.beta * log2f(base)); }
};

void run(Context& context, const LrnForward& op) {
  const Neighborhood near(op.shape);
  for_each(context, near.size(),
           [=] __device__(Index i) { op.y[i] = op.x[i] * near.factor(near.base(op.x, i)); });
}

void run(Context& context, const LrnBackward& op) {
  const Neighborhood near(op.shape);
  const Scratch<float> scratch(context.workspace(), near.size());
  float* const dbase = scratch.data();
  for_each(context, near.size(), [=] __device__(Index i) {
    const float base = near.base(op.x, i), direct = op.dy[i] * near.factor(base);
    op.dx[i] = direct;
    dbase[i] = -op.shape.beta * direct * op.x[i] / base;
  });
  for_each(context, near.size(), [=] __device__(Index i) {
    op.dx[i] += 2 * op.x[i] * near.sum(i, [&](Index j) { return dbase[j]; });
  });
}

}  // namespace parsimony::cuda
