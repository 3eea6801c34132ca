#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/product/wgmma_layout.h"
#include "kernels/cuda/product/wgmma_ptx.cuh"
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

template <bool InRegisters, Omission Omitted>
__global__ void __launch_bounds__(256, 1) wgmma_kernel(const float* a, const float* b, float* c) {
  if (!compiled_with_wgmma()) return __trap();
  float* const lines = dynamic_shared() + -shared_address(dynamic_shared()) % 1024 / 4;
  for (int i = 4 * thread_id(); i < 192 * 32; i += 4 * block_threads())
    copy_async<4>(lines + swizzled(i / 32, i % 32), i < 128 * 32 ? a + i : b + (i - 128 * 32),
                  true);
  commit_copies();
  wait_for_copies<0>();
  if (Omitted != Omission::publish) publish_to_wgmma();
  __syncthreads();
  const int row = 16 * warp_id() + lane_id() / 4, t = lane_id() % 4;
  std::uint32_t fragments[4][4];
#pragma unroll
  for (int n = 0; n < 16; ++n)
    fragments[n / 4][n % 4] = to_tf32(a[(row + n % 2 * 8) * 32 + n / 4 * 8 + n % 4 / 2 * 4 + t]);
  float sums[8][4] = {};
  begin_wgmma();
#pragma unroll
  for (int step = 0; step < 4; ++step) {
    const auto named = [&](int line) {
      return descriptor(shared_address(lines + line * 32 + 8 * step));
    };
    if constexpr (InRegisters) {
      wgmma(sums, fragments[step], named(128));
    } else {
      wgmma(sums, named(warp_id() / 4 * 64), named(128));
    }
  }
  commit_wgmma();
  if (Omitted != Omission::wait) wait_for_wgmma();
  pin(sums);
#pragma unroll
  for (int n = 0; n < 32; ++n)
    c[(row + n % 4 / 2 * 8) * 64 + n / 4 * 8 + 2 * t + n % 2] = sums[n / 4][n % 4];
}

}  // namespace

bool probe_wgmma(Backend& backend, const float* a, const float* b, float* c, bool a_in_registers,
                 [[maybe_unused]] Omission omission) {
  Context& context = context_of(backend);
  if (!context.may_use(FastPath::wgmma)) return false;
  auto kernel = a_in_registers ? wgmma_kernel<true, Omission::nothing>
                               : wgmma_kernel<false, Omission::nothing>;
#ifndef __CUDACC__
  if (omission == Omission::publish) kernel = wgmma_kernel<false, Omission::publish>;
  if (omission == Omission::wait) kernel = wgmma_kernel<false, Omission::wait>;
#endif
  launch(context, kernel, {dim3(1), 256, 192 * 32 + 256}, a, b, c);
  return true;
}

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
