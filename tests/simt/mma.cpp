// mma.sync.m16n8k8 on TF32. Real tensor cores round their sums differently.
#include "kernels/cuda/ptx.cuh"

namespace parsimony::cuda {
namespace {

struct Fragments {
  float* c;
  const std::uint32_t *a, *b;
};

void multiply(void* const* lanes) {
  const auto tf32 = [](std::uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFU); };
  float a[16][8], b[8][8], product[16][8] = {};
  for (int lane = 0; lane < simt::warp_size; ++lane) {
    const auto& mine = *static_cast<Fragments*>(lanes[lane]);
    for (int i = 0; i < 4; ++i) a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = tf32(mine.a[i]);
    for (int i = 0; i < 2; ++i) b[lane % 4 + i * 4][lane / 4] = tf32(mine.b[i]);
  }
  for (int row = 0; row < 16; ++row) {
    for (int depth = 0; depth < 8; ++depth) {
      for (int column = 0; column < 8; ++column)
        product[row][column] += a[row][depth] * b[depth][column];
    }
  }
  for (int lane = 0; lane < simt::warp_size; ++lane) {
    for (int i = 0; i < 4; ++i)
      static_cast<Fragments*>(lanes[lane])->c[i] +=
          product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

}  // namespace

void mma(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  if (before_ampere()) return fallback::mma(c, a, b);
  Fragments mine{c, a, b};
  simt::collective(&mine, multiply);
}

}  // namespace parsimony::cuda
