// Operations on each element alone. A thread takes four elements where alignment allows.
#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

template <int Width, class Function, class... Floats>
__global__ void __launch_bounds__(usual_threads)
    map_kernel(Index count, Function function, float* y, Write write, const Floats*... inputs) {
  for (Index at = first_item() * Width; at < count; at += item_stride() * Width) {
    const auto apply = [&](const auto&... packs) {
      Pack<Width> result;
#pragma unroll
      for (int i = 0; i < Width; ++i) result[i] = function(at + i, packs[i]...);
      return result;
    };
    store(y + at, apply(load<Pack<Width>>(inputs + at)...), write);
  }
}

// y[i] = function(i, inputs[i]...).
template <class Function, class... Floats>
void map(Context& context, Index count, float* y, Write write, const Function& function,
         const Floats*... inputs) {
  const bool packs = packs_of_four(count, y, inputs...);
  launch(context, packs ? map_kernel<4, Function, Floats...> : map_kernel<1, Function, Floats...>,
         {dim3(blocks_for(context, packs ? count / 4 : count))}, count, function, y, write,
         inputs...);
}

void run(Context& context, const Activate& op) {
  map(
      context, op.count, op.y, Write::overwrite,
      [=] __device__(Index, float x) {
        if (op.function == Activation::sigmoid) return 1 / (1 + expf(-x));
        if (x < 0) return op.function == Activation::elu ? expm1f(x) : 0.0F;
        return x;
      },
      op.x);
}

void run(Context& context, const ActivateBackward& op) {
  map(
      context, op.count, op.dx, Write::overwrite,
      [=] __device__(Index, float y, float dy) {
        if (op.function == Activation::sigmoid) return dy * y * (1 - y);
        if (y > 0) return dy;
        return op.function == Activation::elu ? dy * (y + 1) : 0.0F;
      },
      op.y, op.dy);
}

void run(Context& context, const Dropout& op) {
  map(
      context, op.count, op.y, Write::overwrite,
      [=] __device__(Index i, float x) { return x * op.factor(op.random.fork(*op.step), i); },
      op.x);
}

void run(Context& context, const Scale& op) {
  map(
      context, op.count, op.y, op.write, [=] __device__(Index, float x) { return op.scale * x; },
      op.x);
}

}  // namespace parsimony::cuda
