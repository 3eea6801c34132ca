// A function of each element alone. A thread takes 16 bytes where alignment allows.
#pragma once

#include "kernels/cuda/launch.cuh"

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

}  // namespace parsimony::cuda
