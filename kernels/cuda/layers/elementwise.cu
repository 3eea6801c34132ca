// Operations on each element alone, and sums along an axis.
#include "kernels/cuda/layers/map.cuh"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

template <class T>
void compute(Context& context, const ActivateOf<T>& op) {
  map(
      context, op.count, op.y, Write::overwrite,
      [=] __device__(Index, float x) {
        if (op.function == Activation::sigmoid) return 1 / (1 + expf(-x));
        if (x < 0) return op.function == Activation::elu ? expm1f(x) : 0.0F;
        return x;
      },
      op.x);
}
PARSIMONY_RUN_TYPED(Activate, compute)

template <class T>
void compute(Context& context, const ActivateBackwardOf<T>& op) {
  map(
      context, op.count, op.dx, Write::overwrite,
      [=] __device__(Index, float y, float dy) {
        if (op.function == Activation::sigmoid) return dy * y * (1 - y);
        if (y > 0) return dy;
        return op.function == Activation::elu ? dy * (y + 1) : 0.0F;
      },
      op.y, op.dy);
}
PARSIMONY_RUN_TYPED(ActivateBackward, compute)

template <class T>
void compute(Context& context, const DropoutOf<T>& op) {
  map(
      context, op.count, op.y, Write::overwrite,
      [=] __device__(Index i, float x) { return x * op.factor(op.random.fork(*op.step), i); },
      op.x);
}
PARSIMONY_RUN_TYPED(Dropout, compute)

template <class T, class To>
void compute(Context& context, const ScaleOf<T, To>& op) {
  map(
      context, op.count, op.y, op.write, [=] __device__(Index, float x) { return op.scale * x; },
      op.x);
}
PARSIMONY_RUN_TYPED(Scale, compute)
void run(Context& context, const Widen& op) { compute(context, op); }
void run(Context& context, const Narrow& op) { compute(context, op); }

void run(Context& context, const Fill& op) {
  for_each(context, op.count, [=] __device__(Index i) { op.y[i] = op.value; });
}

template <class T>
void compute(Context& context, const CombineOf<T>& op) {
  if (op.period == op.count) {
    return map(
        context, op.count, op.y, op.write,
        [=] __device__(Index, float a, float b) { return op.of(a, b); }, op.a, op.b);
  }
  const Divisor by_period(static_cast<int>(op.period));
  map(
      context, op.count, op.y, op.write,
      [=] __device__(Index i, float a) {
        return op.of(a, float{op.b[by_period.divide(static_cast<int>(i)).remainder]});
      },
      op.a);
}
PARSIMONY_RUN_TYPED(Combine, compute)

template <class T>
void compute(Context& context, const ReduceOf<T>& op) {
  const Axes axes = op.axes;
  if (axes.reduced_size() == 1) {
    return sum_over(
        context, axes.middle, [=] __device__(Index i) { return static_cast<double>(op.x[i]); },
        [=] __device__(double sum) { put(*op.y, static_cast<float>(op.scale * sum), op.write); });
  }
  const Divisor by_inner(axes.inner);
  sum_columns(
      context, axes.middle, axes.reduced_size(),
      [=] __device__(int middle, Index column) {
        const auto [outer, inner] = by_inner.divide(static_cast<int>(column));
        return float{op.x[(Index{outer} * axes.middle + middle) * axes.inner + inner]};
      },
      [=] __device__(Index column, float sum) { put(op.y[column], op.scale * sum, op.write); });
}
PARSIMONY_RUN_TYPED(Reduce, compute)

template <class T>
void compute(Context& context, const BroadcastOf<T>& op) {
  const Divisor by_inner(op.axes.inner), by_middle(op.axes.middle);
  map(context, op.axes.size(), op.y, op.write, [=] __device__(Index i) {
    const auto [row, inner] = by_inner.divide(static_cast<int>(i));
    return op.scale * op.x[by_middle.divide(row).quotient * op.axes.inner + inner];
  });
}
PARSIMONY_RUN_TYPED(Broadcast, compute)

}  // namespace parsimony::cuda
