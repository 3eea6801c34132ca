// Operations on each element alone, and sums along an axis. A thread takes 16 bytes where
// alignment allows.
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

template <int Width, class Function, class To, class... Floats>
__global__ void __launch_bounds__(usual_threads)
    map_kernel(Index count, Function function, To* y, Write write, const Floats*... inputs) {
  for (Index at = first_item() * Width; at < count; at += item_stride() * Width) {
    const auto apply = [&](const auto&... packs) {
      Pack<Width> result;
#pragma unroll
      for (int i = 0; i < Width; ++i) result[i] = function(at + i, packs[i]...);
      return result;
    };
    store(y + at, apply(load_floats<Width>(inputs + at)...), write);
  }
}

// y[i] = function(i, inputs[i]...).
template <class Function, class To, class... Floats>
void map(Context& context, Index count, To* y, Write write, const Function& function,
         const Floats*... inputs) {
  constexpr int width = std::max({full_width<To>, full_width<Floats>...});
  const bool packs = packs_of<width>(count, y, inputs...);
  launch(
      context,
      packs ? map_kernel<width, Function, To, Floats...> : map_kernel<1, Function, To, Floats...>,
      {dim3(blocks_for(context, packs ? count / width : count))}, count, function, y, write,
      inputs...);
}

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

void run(Context& context, const Compare& op) {
  sum_over<Compare::Largest>(
      context, op.count, [=] __device__(Index i) { return op.at(i); },
      [=] __device__(Compare::Largest largest) { *op.error = largest.ratio(); });
}

}  // namespace parsimony::cuda
