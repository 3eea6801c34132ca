#include "kernels/cuda/launch.cuh"
#include "tests/kernels/ptx_probes.h"

namespace parsimony::cuda {
namespace {

// Lane i copies its four values; lane 1 asks for zeros instead. All then read their neighbour's.
template <int Floats>
__global__ void copy_kernel(const float* from, float* to) {
  const int mine = 4 * lane_id();
  for (int i = mine; i < mine + 4; i += Floats)
    copy_async<Floats>(dynamic_shared() + i, from + i, lane_id() != 1);
  commit_copies();
  commit_copies();
  wait_for_copies<1>();
  __syncthreads();
  store(to + (mine ^ 4), load<Pack<4>>(dynamic_shared() + (mine ^ 4)));
}

__global__ void round_kernel(float* values) {
  values[lane_id()] = __uint_as_float(to_tf32(values[lane_id()]));
}

__global__ void mma_kernel(const float* a, const float* b, float* c) {
  const int g = lane_id() / 4, t = lane_id() % 4;
  const auto of_a = [&](int row, int depth) { return to_tf32(a[row * 8 + depth]); };
  const auto of_b = [&](int depth) { return to_tf32(b[depth * 8 + g]); };
  float* const mine = c + (g * 8 + 2 * t);
  float sums[4] = {mine[0], mine[1], mine[64], mine[65]};
  mma(sums, {of_a(g, t), of_a(g + 8, t), of_a(g, t + 4), of_a(g + 8, t + 4)},
      {of_b(t), of_b(t + 4)});
  store(mine, Pack<2>{{sums[0], sums[1]}});
  store(mine + 64, Pack<2>{{sums[2], sums[3]}});
}

}  // namespace

void probe_copy(Backend& backend, bool vectors, const float* from, float* to) {
  launch(context_of(backend), vectors ? copy_kernel<4> : copy_kernel<1>, {dim3(1), warp_size, 128},
         from, to);
}

void probe_rounding(Backend& backend, float* values) {
  launch(context_of(backend), round_kernel, {dim3(1), warp_size}, values);
}

void probe_mma(Backend& backend, const float* a, const float* b, float* c) {
  launch(context_of(backend), mma_kernel, {dim3(1), warp_size}, a, b, c);
}

}  // namespace parsimony::cuda
