// mma.sync on TF32 and bfloat16, and ldmatrix. Real tensor cores round their sums differently.
#include "kernels/cuda/ptx.cuh"

namespace parsimony::cuda {
namespace {

struct Fragments {
  float* c;
  const std::uint32_t *a, *b;
};

// A word holds one TF32 factor, or two of bfloat16.
template <int PerWord>
void multiply(void* const* lanes) {
  const auto factor = [](std::uint32_t bits, int half) {
    return std::bit_cast<float>(PerWord == 1 ? bits & ~0x1FFFU : bits >> 16 * half << 16);
  };
  float a[16][8 * PerWord], b[8 * PerWord][8], product[16][8] = {};
  for (int n = 0; n < simt::warp_size * PerWord; ++n) {
    const int lane = n / PerWord, half = n % PerWord;
    const auto& mine = *static_cast<Fragments*>(lanes[lane]);
    for (int i = 0; i < 4; ++i)
      a[lane / 4 + i % 2 * 8][(lane % 4 + i / 2 * 4) * PerWord + half] = factor(mine.a[i], half);
    for (int i = 0; i < 2; ++i)
      b[(lane % 4 + i * 4) * PerWord + half][lane / 4] = factor(mine.b[i], half);
  }
  for (int row = 0; row < 16; ++row) {
    for (int depth = 0; depth < 8 * PerWord; ++depth) {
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

struct BlockLoad {
  std::uint32_t* to;
  const Bf16* line;
  bool transposed;
};

void deal_blocks(void* const* lanes) {
  const auto of = [&](int lane) { return *static_cast<BlockLoad*>(lanes[lane]); };
  for (int n = 0; n < 4 * simt::warp_size; ++n) {
    const int lane = n / 4, block = n % 4, g = lane / 4, t = lane % 4;
    const auto value = [&](int i) -> std::uint32_t {
      return of(lane).transposed ? of(8 * block + i).line[g].bits : of(8 * block + g).line[i].bits;
    };
    of(lane).to[block] = value(2 * t) | value(2 * t + 1) << 16;
  }
}

}  // namespace

void mma(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  if (before_ampere()) return fallback::mma(c, a, b);
  Fragments mine{c, a, b};
  simt::collective(&mine, multiply<1>);
}

void mma_bf16(float (&c)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  if (before_ampere()) simt::fail("a bfloat16 product on a card that has none");
  Fragments mine{c, a, b};
  simt::collective(&mine, multiply<2>);
}

void load_blocks(std::uint32_t (&to)[4], const void* line, bool transposed) {
  if (!simt::is_shared(line)) simt::fail("ldmatrix outside shared memory");
  BlockLoad mine{to, static_cast<const Bf16*>(line), transposed};
  simt::collective(&mine, deal_blocks);
}

}  // namespace parsimony::cuda
