// The device's peaks: FMAs in registers on the CPU or a large cuBLAS product on the GPU, and a
// sweep over more memory than any cache holds.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/roofline.cpp"
#include <hwy/foreach_target.h>

#include "benchmarks/bench.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

// Returns how many floating-point operations it did.
double spin(float* sink) {
  constexpr int chains = 12, rounds = 4'000'000;
  Vec sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = splat(static_cast<float>(i));
  const Vec factor = splat(*sink);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
#pragma GCC unroll 12
  for (const Vec& sum : sums) *sink += sum_of(sum);
  return 2.0 * lanes * chains * rounds;
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {

HWY_EXPORT(spin);

double spin_on_every_thread(int threads) {
  Context context({.threads = threads});
  return context.parallel_sum(context.threads(), 1, [](Range) {
    float sink = 0.5F;
    return HWY_DYNAMIC_DISPATCH(spin)(&sink);
  });
}

}  // namespace parsimony::cpu

namespace parsimony::bench {

Roofline Roofline::measure(Device& device, int threads) {
  // work() returns its amount.
  const auto best_rate = [&](const auto& work) {
    double best = 0, amount = 0;
    for (int attempt = 0; attempt < 12; ++attempt) {
      const double seconds = device.backend().time([&] { amount = work(); });
      best = std::max(best, amount / seconds);
    }
    return best;
  };
  constexpr int side = 8192;
  constexpr Index count = Index{side} * side;
  const Buffer<float> x = Buffer<float>::zeros(device, count),
                      y = Buffer<float>::zeros(device, count);
  // Zeros would draw less power than real values, and so flatter the clock.
  const std::vector<float> values = normal_values(count / 256, 1);
  for (Index at = 0; at < count; at += std::ssize(values)) x.upload(values, at);

  const double flops = best_rate([&] {
    if (device.backend().kind() != "cuda") return cpu::spin_on_every_thread(threads);
    device.run(Matmul{.rows = side,
                      .columns = side,
                      .depth = side,
                      .a = x.data(),
                      .b = x.data(),
                      .b_transposed = true,
                      .c = y.data()});
    return 2.0 * count * side;
  });
  return {flops, best_rate([&] {
            device.run(Scale{.count = count, .x = x.data(), .y = x.data()});
            return 2.0 * sizeof(float) * count;
          })};
}

}  // namespace parsimony::bench
#endif
