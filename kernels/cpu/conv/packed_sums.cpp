// The weight gradient of any convolution, dy[pixel, filter]^T x patches[pixel, tap], as products of
// packed blocks. A work item keeps a block of it in float32 while the pixels pass in stages.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/packed_sums.cpp"
#include <hwy/foreach_target.h>

#include <numeric>

#include "kernels/cpu/conv/kernels.h"
#include "kernels/cpu/conv/patch_reader.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// A block of each operand, and one of the result, fit in L2 together.
constexpr int sum_steps = 128;

// Packs lines as steps, each word_pitch long.
template <class Factor, class T>
void pack_steps(PatchReader<T> reader, Index lines, int steps, Index columns, float* to) {
  for (Index line = 0; line < Index{steps} * per_word<Factor>;
       line += per_word<Factor>, to += word_pitch) {
    if (line >= lines) {
      std::fill_n(to, columns, 0.0F);
    } else if constexpr (is_bf16<Factor>) {
      HWY_ALIGN Bf16 two[2][block_words];
      reader.read_line(two[0]);
      line + 1 < lines ? reader.read_line(two[1]) : void(std::fill_n(two[1], columns, Bf16{}));
      for_each_vector(columns, [&](Index j, auto access) {
        store(paired(access.load(two[0] + j), access.load(two[1] + j)), to + j);
      });
    } else {
      reader.read_line(to);
    }
  }
}

// AMX wants a line for each filter. Taking evens and odds apart, once for each bit of a lane's
// number, transposes a square of vectors.
void transpose_words(Index steps, Index columns, const float* from, float* to) {
#if HWY_TARGET != HWY_SCALAR
  for (Index column = 0; column < columns; column += lanes) {
    for (Index step = 0; step < steps; step += lanes) {
      std::array<Vec, lanes> square;
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) square[i] = load(from + (step + i) * word_pitch + column);
#pragma GCC unroll 4
      for (int bit = 1; bit < lanes; bit *= 2) {
        const std::array<Vec, lanes> before = square;
#pragma GCC unroll 8
        for (int i = 0; i < lanes / 2; ++i) {
          square[i] = hn::ConcatEven(Floats{}, before[2 * i + 1], before[2 * i]);
          square[i + lanes / 2] = hn::ConcatOdd(Floats{}, before[2 * i + 1], before[2 * i]);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) store(square[i], to + (column + i) * word_pitch + step);
    }
  }
#else
  transpose(steps, columns, from, word_pitch, to, word_pitch);
#endif
}

template <class T, class Factor>
class PackedWeightGradient {
 public:
  explicit PackedWeightGradient(const PackedSumsOf<T>& op) : op_(op), s_(op.shape) {}

  // Too few blocks would leave threads idle, so then each also takes a part of the pixels.
  void run(Context& context) const {
    const int down = ceil_div(s_.group_filters(), block_words),
              panels = ceil_div(s_.patch(), panel_width),
              across = ceil_div(s_.patch(), block_words), blocks = s_.groups * down * across;
    const int threads = context.threads(),
              parts = blocks >= 4 * threads ? 1
                                            : std::min(threads / std::gcd(blocks, threads),
                                                       ceil_div(s_.output_pixels(), sum_steps));
    const ThreadScratch operands(context, (2 * sum_steps + block_words) * word_pitch),
        sums(context, (block_words + tallest_tile) * word_pitch);
    const Scratch<float> others(context, (parts - 1) * s_.weight_size());
    context.parallel_for(Index{blocks} * parts, [&](Index item, int thread) {
      const Index part = item / blocks, block = item % blocks;
      const Range some = split(panels, across, block % across);
      sum_block({block / across / down,
                 split(s_.group_filters(), down, block / across % down),
                 {some.begin * panel_width, std::min<Index>(some.end * panel_width, s_.patch())},
                 split(s_.output_pixels(), parts, part)},
                operands[thread], sums[thread],
                part == 0 ? op_.dweight : &others[(part - 1) * s_.weight_size()]);
    });
    context.parallel_ranges(parts > 1 ? s_.weight_size() : 0, stream_grain, [&](Range range) {
      for (Index part = 1; part < parts; ++part)
        add(&others[(part - 1) * s_.weight_size() + range.begin], range.size(),
            op_.dweight + range.begin);
    });
  }

 private:
  struct Block {
    Index group;
    Range filters, taps, pixels;
  };

  PatchReader<T> dy_from(const Block& block, Index pixel) const {
    const Sliding one{1, 1, 1, 1, 0};
    return {{s_.output_pixels(), one, one, s_.filters, s_.group_filters()},
            op_.dy,
            block.group,
            pixel,
            block.filters};
  }
  PatchReader<T> patches_from(const Block& block, Index pixel) const {
    return {{s_.batch, Sliding::down(s_), Sliding::across(s_), s_.channels, s_.group_channels()},
            op_.x,
            block.group,
            pixel,
            block.taps};
  }

  void sum_block(const Block& block, float* operands, float* sums, float* dweight) const {
    constexpr Index stage_pixels = sum_steps * per_word<Factor>;
    float *const a = operands, *const b = a + sum_steps * word_pitch,
                 *const upright_a = b + sum_steps * word_pitch;
    const bool on_amx = op_.how == Factors::tiles;
    const AmxTiles tiles(on_amx);
    const Index panels = ceil_div<Index>(block.taps.size(), panel_width);
    Lookahead ahead;
    for (Index first = block.pixels.begin; first < block.pixels.end; first += stage_pixels) {
      const Index count = std::min(stage_pixels, block.pixels.end - first);
      const int steps = steps_for<Factor>(count, op_.how);
      pack_steps<Factor>(dy_from(block, first), count, steps, block.filters.size(), a);
      pack_steps<Factor>(patches_from(block, first), count, steps, block.taps.size(), b);
      if (on_amx) transpose_words(steps, block.filters.size(), a, upright_a);
      PatchReader<T> coming[] = {dy_from(block, first + count), patches_from(block, first + count)};
      for (Index panel = 0; panel < panels; ++panel) {
        ahead.clear();
        for (PatchReader<T>& reader : coming)
          reader.ask_for(split(stage_pixels, panels, panel).size(), ahead);
        const Index column = panel * panel_width;
        multiply_packed<true>(
            instruction_for(op_.how),
            {.rows = static_cast<int>(block.filters.size()),
             .columns = static_cast<int>(std::min<Index>(panel_width, block.taps.size() - column)),
             .steps = steps,
             .a = on_amx ? upright_a : a,
             .b = b + column,
             .b_pitch = word_pitch,
             .c = sums + column,
             .c_pitch = word_pitch,
             .write = first == block.pixels.begin ? Write::overwrite : Write::accumulate},
            ahead, [](Range) {});
      }
    }
    for (Index i = 0; i < block.filters.size(); ++i) {
      const Index filter = block.group * s_.group_filters() + block.filters.begin + i;
      copy(sums + i * word_pitch, block.taps.size(),
           dweight + filter * s_.patch() + block.taps.begin);
    }
  }

  const PackedSumsOf<T>& op_;
  ConvShape s_;
};

template <class T>
void sum_packed(Context& context, const PackedSumsOf<T>& op) {
  op.how != Factors::floats ? PackedWeightGradient<T, T>(op).run(context)
                            : PackedWeightGradient<T, float>(op).run(context);
}

PARSIMONY_BOTH_TYPES(PackedSums, sum_packed)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_AS(by_packing, PackedSums, sum_packed)
}  // namespace parsimony::cpu
#endif
