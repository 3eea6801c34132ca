// Bounds on the distances between a block of rows and many centres, from their codes.
//
// Centres lie one to a vector lane, four bytes to a word. One instruction multiplies those by four
// bytes of a row, and a tile of 6 rows by 4 vectors stays in registers (4 by 2 without AVX-512).
#if defined(PARSIMONY_CPU_BYTE_PRODUCT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARSIMONY_CPU_BYTE_PRODUCT_H
#undef PARSIMONY_CPU_BYTE_PRODUCT_H
#else
#define PARSIMONY_CPU_BYTE_PRODUCT_H
#endif

#include <cstring>

#include "kernels/cpu/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {

using IntVec = hn::Vec<Ints>;
inline constexpr int byte_tile_rows = lanes >= 16 ? 6 : 4, byte_tile_vectors = lanes >= 16 ? 4 : 2;
inline constexpr int centers_in_panel = byte_tile_vectors * lanes;

// Adds the four products of each word's unsigned bytes in `a` and signed bytes in `b`. Highway has
// no names for these instructions, and from their intrinsics GCC spills the sums.
template <bool Vnni>
HWY_INLINE IntVec add_byte_products(IntVec a, IntVec b, IntVec sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if constexpr (Vnni && lanes >= 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else if constexpr (Vnni) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  } else {
    IntVec pairs;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs.raw)
        : "v"(a.raw), "v"(b.raw), "v"(hn::Set(Ints{}, 0x10001).raw));
  }
#else
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (hn::ShiftRightSame(a, shift) & hn::Set(Ints{}, 255)) *
           hn::ShiftRight<24>(hn::ShiftLeftSame(b, 24 - shift));
  }
#endif
  return sum;
}

// The centres' codes in panels. Those that fill the last word of 64 are infinitely far away.
class PackedCenters {
 public:
  // A panel's terms of distance_bound, with its factor of two.
  struct Terms {
    int start[centers_in_panel];  // takes a row's zero_byte out of the product again
    float scale[centers_in_panel], error[centers_in_panel], leading[centers_in_panel],
        remainder[centers_in_panel], square[centers_in_panel];
  };

  PackedCenters(Context& context, const Codes& centers, int k, int width)
      : count_(round_up(k, 64)),
        words_per_code_(width / 4),
        words_(context, Index{count_} * words_per_code_),
        terms_(context, count_ / centers_in_panel) {
    context.parallel_ranges(count_, 64, [&](Range some) {
      for (Index center = some.begin; center < some.end; ++center) {
        if (center < k) {
          pack(center, centers.bytes + center * width, CodeLengths::at(centers.lengths, center));
        } else {
          pack(center, centers.bytes, {0, 0, 0, 0, INFINITY});
        }
      }
    });
  }

  int count() const { return count_; }
  int words_per_code() const { return words_per_code_; }
  int* words(Index first) const { return &words_[first * words_per_code_]; }
  Terms& terms(Index first) const { return terms_[first / centers_in_panel]; }
  // One of some equal parts of a panel, for centres that are too many to stay in L2.
  HWY_INLINE void prefetch(Index first, Index part, Index parts) const {
    if (first >= count_) return;
    const auto ask_for = [=](const void* start, Index bytes) {
      for (Index at = 64 * part; at < bytes; at += 64 * parts)
        __builtin_prefetch(static_cast<const char*>(start) + at, 0, 2);
    };
    ask_for(words(first), Index{4} * centers_in_panel * words_per_code_);
    ask_for(&terms(first), sizeof(Terms));
  }

 private:
  void pack(Index center, const std::uint8_t* bytes, const CodeLengths& lengths) const {
    const Index lane = center % centers_in_panel, steps = words_per_code_;
    int* const to = words(center - lane) + lane;
    for (Index step = 0; step < steps; ++step) {
      unsigned word = 0;
      std::memcpy(&word, bytes + 4 * step, 4);
      to[step * centers_in_panel] = static_cast<int>(word ^ 0x80808080);
    }
    int sum = 0;
    for (Index j = 0; j < 4 * steps; ++j) sum += bytes[j] - zero_byte;
    Terms& of = terms(center);
    of.start[lane] = -zero_byte * sum;
    of.scale[lane] = 2 * lengths.scale;
    of.error[lane] = 2 * lengths.error;
    of.leading[lane] = 2 * lengths.leading;
    of.remainder[lane] = 2 * lengths.remainder;
    of.square[lane] = lengths.square();
  }

  int count_, words_per_code_;
  Scratch<int> words_;
  Scratch<Terms> terms_;
};

// Writes distance_bound less the row's square, for a tile of rows and the panel that starts at
// `first`, to lines `pitch` apart. Each row's vector in `least` keeps the least of them.
template <bool Vnni>
HWY_NOINLINE void bound_tile(const Codes& rows, const PackedCenters& centers, int first,
                             float* bounds, Index pitch, Vec* least) {
  constexpr int height = byte_tile_rows, vectors = byte_tile_vectors;
  const PackedCenters::Terms& terms = centers.terms(first);
  const Index width = Index{4} * centers.words_per_code();
  IntVec sums[height][vectors];
#pragma GCC unroll 24
  for (Index at = 0; at < Index{height} * vectors; ++at)
    sums[at / vectors][at % vectors] = hn::LoadU(Ints{}, terms.start + at % vectors * lanes);
  const int* words = centers.words(first);
  const std::uint8_t *bytes = rows.bytes, *const end = bytes + width;
  do {
    IntVec right[vectors];
#pragma GCC unroll 4
    for (Index v = 0; v < vectors; ++v) right[v] = hn::LoadU(Ints{}, words + v * lanes);
#pragma GCC unroll 6
    for (Index i = 0; i < height; ++i) {
      int word = 0;
      std::memcpy(&word, bytes + i * width, 4);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        sums[i][v] = add_byte_products<Vnni>(hn::Set(Ints{}, word), right[v], sums[i][v]);
    }
    words += centers_in_panel;
  } while ((bytes += 4) < end);

#pragma GCC unroll 6
  for (Index i = 0; i < height; ++i) {
    const CodeLengths row = CodeLengths::at(rows.lengths, i);
    Vec lowest = least[i];
#pragma GCC unroll 4
    for (Index v = 0; v < vectors; ++v) {
      const Index at = v * lanes;
      Vec bound =
          hn::NegMulAdd(splat(row.error), load(terms.leading + at), load(terms.square + at));
      bound = hn::NegMulAdd(splat(row.leading), load(terms.error + at), bound);
      bound = hn::NegMulAdd(splat(row.remainder), load(terms.remainder + at), bound);
      bound = hn::NegMulAdd(splat(row.scale),
                            hn::ConvertTo(Floats{}, sums[i][v]) * load(terms.scale + at), bound);
      store(bound, bounds + i * pitch + at);
      lowest = hn::Min(lowest, bound);
    }
    least[i] = lowest;
  }
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
