// A product of operands that have been copied into buffers of a fixed pitch, for sizes that do not
// fit the caches.
//
// An operand is made of 32-bit words. A word is one float32 factor or a pair of bfloat16 factors
// that follow each other in depth, so one loop serves FMAs and vdpbf16ps. A tile of 12 rows by 2
// vectors stays in 24 registers; without AVX-512 it has 6 rows.
#if defined(PARSIMONY_CPU_PACKED_PRODUCT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_PACKED_PRODUCT_H
#undef PARSIMONY_CPU_PACKED_PRODUCT_H
#else
#define PARSIMONY_CPU_PACKED_PRODUCT_H
#endif

#include <span>
#include <utility>

#include "kernels/cpu/amx.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

inline constexpr int row_multiple = lanes >= 16 ? 4 : 2, tallest_tile = 3 * row_multiple;
// The spare cache line keeps a buffer's lines from sharing cache sets.
inline constexpr int block_words = 256, word_pitch = block_words + 16;

// `widened_pairs` does what vdpbf16ps does, on any processor.
enum class Instruction { fma, widened_pairs, vdpbf16ps, amx };

inline Instruction instruction_for(Factors factors) {
  if (factors == Factors::floats) return Instruction::fma;
  if (factors == Factors::tiles) return Instruction::amx;
  return lanes >= 16 && has_pair_products() ? Instruction::vdpbf16ps : Instruction::widened_pairs;
}

inline int step_multiple(Factors factors) { return factors == Factors::tiles ? amx_side : 2; }

template <Instruction I>
HWY_INLINE Vec add_products(Vec a, Vec b, Vec sum) {
  if constexpr (I == Instruction::fma) return hn::MulAdd(a, b, sum);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Highway has no name for it, and GCC inlines its intrinsic only where a whole function may use
  // it.
  if constexpr (I == Instruction::vdpbf16ps) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  const auto first = [](Vec v) { return hn::BitCast(Floats{}, hn::ShiftLeft<16>(bits_of(v))); };
  const auto second = [](Vec v) {
    return hn::BitCast(Floats{}, bits_of(v) & hn::Set(Words{}, 0xFFFF0000));
  };
  return hn::MulAdd(first(a), first(b), hn::MulAdd(second(a), second(b), sum));
}

// Of two vectors whose values are bfloat16's.
HWY_INLINE Vec paired(Vec first, Vec second) {
  return hn::BitCast(Floats{}, hn::ShiftRight<16>(bits_of(first)) | bits_of(second));
}

// Cache lines that are needed soon. The tiles ask for them as they go, so that a copy or a store
// does not wait for memory while the multipliers stand idle.
class Lookahead {
 public:
  void clear() { count_ = taken_ = 0; }
  template <class T>
  HWY_INLINE void add(const T* first, Index count) {
    const Index added = std::min<Index>(ceil_div<Index>(count * sizeof(T), 64), room - count_);
    const char** const to = lines_ + count_;
    for (Index i = 0; i < added; ++i) to[i] = reinterpret_cast<const char*>(first) + 64 * i;
    count_ += static_cast<int>(added);
  }
  // The first of `shares` equal parts of those that are left.
  std::span<const char* const> take(int shares) {
    const int count = ceil_div(count_ - taken_, shares);
    return {lines_ + std::exchange(taken_, taken_ + count), static_cast<std::size_t>(count)};
  }

 private:
  static constexpr int room = 3072;
  const char* lines_[room];
  int count_ = 0, taken_ = 0;
};

template <Instruction I, bool Transposed, int Height, int Vectors>
HWY_NOINLINE void multiply_packed_tile(const PackedProduct& p, int row,
                                       std::span<const char* const> ahead) {
  constexpr int a_row = Transposed ? 1 : word_pitch, a_step = Transposed ? word_pitch : 1;
  Vec sums[Height][Vectors];
#pragma GCC unroll 24
  for (int at = 0; at < Height * Vectors; ++at) sums[at / Vectors][at % Vectors] = zeros();
  const float *a = p.a + Index{row} * a_row, *b = p.b;
  const Index b_pitch = p.b_pitch;
  const char *const *line = ahead.data(), *const *const last_line = line + ahead.size();
  for (int left = p.steps; left > 0; left -= 2) {
    if (line < last_line) __builtin_prefetch(*line++, 0, 2);
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half, a += a_step, b += b_pitch) {
      Vec right[Vectors];
      for (int v = 0; v < Vectors; ++v) right[v] = load(b + v * lanes);
#pragma GCC unroll 12
      for (int i = 0; i < Height; ++i) {
        const Vec factor = splat(a[i * a_row]);
        for (int v = 0; v < Vectors; ++v)
          sums[i][v] = add_products<I>(factor, right[v], sums[i][v]);
      }
    }
  }
  float* const c = p.c + Index{row} * p.c_pitch;
  const Index c_pitch = p.c_pitch;
  const Write write = p.write;
#pragma GCC unroll 24
  for (int at = 0; at < Height * Vectors; ++at)
    put(sums[at / Vectors][at % Vectors], c + at / Vectors * c_pitch + at % Vectors * lanes, write,
        Whole{});
}

using TileFunction = void (*)(const PackedProduct&, int, std::span<const char* const>);

template <Instruction I, bool Transposed, int Vectors>
inline constexpr std::array<TileFunction, 3> tiles_by_height = {
    multiply_packed_tile<I, Transposed, row_multiple, Vectors>,
    multiply_packed_tile<I, Transposed, 2 * row_multiple, Vectors>,
    multiply_packed_tile<I, Transposed, 3 * row_multiple, Vectors>};

template <bool Transposed, int Vectors>
const std::array<TileFunction, 3>& tiles_of(Instruction instruction) {
  using enum Instruction;
  if constexpr (lanes >= 16) {
    if (instruction == vdpbf16ps) return tiles_by_height<vdpbf16ps, Transposed, Vectors>;
  }
  return instruction == fma ? tiles_by_height<fma, Transposed, Vectors>
                            : tiles_by_height<widened_pairs, Transposed, Vectors>;
}

// The steps must be a multiple of step_multiple, and AMX cannot take a transposed `a`. finish(rows)
// follows each tile, while that is still in L1.
template <bool Transposed, class Finish>
HWY_INLINE void multiply_packed(Instruction instruction, const PackedProduct& p, Lookahead& ahead,
                                const Finish& finish) {
  if (instruction == Instruction::amx) {
    constexpr int height = 2 * amx_side;
    for (int row = 0; row < p.rows; row += height) {
      multiply_by_amx(p, word_pitch, row, ahead.take(ceil_div(p.rows - row, height)));
      // A tile's store takes a while, so its rows are finished after the next one has been started.
      if (row > 0) finish(Range{row - height, row});
    }
    return finish(Range{(p.rows - 1) / height * height, p.rows});
  }
  const auto& tiles = p.columns > lanes ? tiles_of<Transposed, 2>(instruction)
                                        : tiles_of<Transposed, 1>(instruction);
  int row = 0;
  for (int left = ceil_div(p.rows, tallest_tile); left > 0; --left) {
    const int multiples = ceil_div(p.rows - row, left * row_multiple);
    tiles[multiples - 1](p, row, ahead.take(left));
    finish(Range{row, std::min(row + multiples * row_multiple, p.rows)});
    row += multiples * row_multiple;
  }
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
