// Convolution of any shape and either type, as products of packed blocks (packed_product.h).
//
//   forward, and each phase of the input gradient    patches[pixel, tap] x weights[tap, output]
//   weight gradient                                  dy[pixel, filter]^T x patches[pixel, tap]
//
// A work item is a block of the result, which it keeps in float32 while the depth passes in
// stages. Packing a stage also gathers its patches, and widens or pairs their values.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/packed.cpp"
#include <hwy/foreach_target.h>

#include <numeric>
#include "kernels/cpu/conv/kernels.h"

#include "kernels/cpu/conv/patches.h"
#include "kernels/cpu/packed_product.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// A block of each operand, and one of the result, fit in L2 together.
constexpr int block_pixels = 144, block_outputs = 512, sum_steps = 128;

// The factors in one word.
template <class Factor>
constexpr int per_word = sizeof(float) / sizeof(Factor);

template <class Factor>
int steps_for(Index depth) {
  return round_up(ceil_div(static_cast<int>(depth), per_word<Factor>), 2);
}

template <class T, class To>
HWY_INLINE void move(const T* from, int count, To* to) {
  if constexpr (is_bf16<To>) {
    const hn::ScalableTag<std::uint16_t> shorts;
    constexpr int step = hn::MaxLanes(shorts);
    int i = 0;
    for (; i + step <= count; i += step)
      hn::StoreU(hn::LoadU(shorts, &from[i].bits), shorts, &to[i].bits);
    if (HWY_MEM_OPS_MIGHT_FAULT) return void(std::copy(from + i, from + count, to + i));
    const auto rest = hn::FirstN(shorts, count - i);
    if (i < count)
      hn::BlendedStore(hn::MaskedLoad(rest, shorts, &from[i].bits), rest, shorts, &to[i].bits);
  } else {
    copy(from, count, to);
  }
}

// Some taps of one group's patches, from one line on.
template <class T>
class PatchReader {
 public:
  PatchReader(const PatchMatrix& matrix, const T* images, Index group, Index line, Range taps)
      : matrix_(matrix),
        images_(images + group * matrix.group_channels),
        runs_(matrix.runs_of(taps)),
        at_(matrix.position(line)) {}

  template <class To>
  HWY_INLINE void read_line(To* to) {
    const PatchMatrix::Window window = next_window();
    for (const PatchMatrix::Run run : runs_) {
      const Index first = window.corner + run.offset;
      if (window.whole) {
        move(images_ + first, run.end - run.begin, to + run.place);
        continue;
      }
      const Range part = matrix_.inside(window, run);
      if (part.size() < run.end - run.begin)
        std::memset(to + run.place, 0, (run.end - run.begin) * sizeof(To));
      if (part.size() > 0)
        move(images_ + (first + part.begin), part.size(), to + run.place + part.begin);
    }
  }
  // Neighbouring patches of a few channels share their cache lines, so asking would gain nothing.
  HWY_INLINE void ask_for(Index lines, Lookahead& ahead) {
    for (; lines > 0 && matrix_.group_channels >= 16 && at_.image < matrix_.batch; --lines) {
      const PatchMatrix::Window window = next_window();
      for (const PatchMatrix::Run run : runs_) {
        const Range part =
            window.whole ? Range{0, run.end - run.begin} : matrix_.inside(window, run);
        if (part.size() > 0)
          ahead.add(images_ + (window.corner + run.offset + part.begin), part.size());
      }
    }
  }

 private:
  HWY_INLINE PatchMatrix::Window next_window() {
    const PatchMatrix::Window window = matrix_.window(at_);
    matrix_.advance(at_);
    return window;
  }

  PatchMatrix matrix_;
  const T* images_;
  std::vector<PatchMatrix::Run> runs_;
  PatchMatrix::Position at_;
};

// One correlation with no gaps in its input: all of a forward pass, or a phase of a gradient.
template <class T, class Factor>
class PackedCorrelation {
 public:
  PackedCorrelation(Context& context, const PackedOf<T>& op, const PatchMatrix& patches, T* output)
      : op_(op),
        patches_(patches),
        output_(output),
        steps_(steps_for<Factor>(patches.taps())),
        panels_(ceil_div(op.outputs(), panel_width)),
        weights_(context, Index{op.groups} * panels_ * steps_ * panel_width) {}

  // Tap (r, s) of the patches is the kernel's cell first + spread * (r, s).
  void pack_weights(Context& context, int first_cell) const {
    context.parallel_for(Index{op_.groups} * panels_, [&](Index item, int) {
      op_.flipped ? pack_flipped(item / panels_, item % panels_, first_cell)
                  : pack_upright(item / panels_, item % panels_);
    });
  }

  void run(Context& context) const {
    const int threads = context.threads();
    Index down = ceil_div<Index>(patches_.lines(), block_pixels);
    if (down > threads) down = round_up<Index>(down, threads);
    const Index across =
        std::max<Index>(ceil_div(op_.outputs(), block_outputs),
                        std::min<Index>(ceil_div<Index>(threads, down * op_.groups), panels_));
    const ThreadScratch lines(context, block_pixels * word_pitch),
        sums(context, block_pixels * (block_outputs + 16));
    const auto block = [&](Index item) {
      return Block{item / across / down, split(patches_.lines(), down, item / across % down),
                   split(panels_, across, item % across)};
    };
    const Index items = op_.groups * down * across;
    context.parallel_for(items, [&](Index item, int thread) {
      multiply_block(block(item), block((item + 1) % items), lines[thread], sums[thread]);
    });
  }

 private:
  struct Block {
    Index group;
    Range pixels, panels;
  };

  int width_of(Index panel) const {
    return std::min<int>(panel_width, op_.outputs() - panel * panel_width);
  }
  float* weights_at(Index group, Index panel, int step) const {
    // A phase may have no taps, and so no weights.
    return weights_.data() + ((group * panels_ + panel) * steps_ + step) * panel_width;
  }
  int stages() const { return std::max(ceil_div(steps_, block_words), 1); }
  Range steps_of(int stage) const {
    const Range twos = split(steps_ / 2, stages(), stage);
    return {2 * twos.begin, 2 * twos.end};
  }
  Range taps_of(Range steps) const {
    return {steps.begin * per_word<Factor>,
            std::min<Index>(steps.end * per_word<Factor>, patches_.taps())};
  }

  void pack_upright(Index group, Index panel) const {
    HWY_ALIGN float words[panel_width][word_pitch];
    for (int stage = 0; stage < stages(); ++stage) {
      const Range steps = steps_of(stage), taps = taps_of(steps);
      for (int o = 0; o < panel_width; ++o) {
        auto* const line = reinterpret_cast<Factor*>(words[o]);
        const Index count = o < width_of(panel) ? taps.size() : 0;
        for_each_vector(count, [&, from = op_.weight_address(group, 0, 0, panel * panel_width + o) +
                                          taps.begin](Index i, auto access) {
          access.store(rounded_to<T>(access.load(from + i)), line + i);
        });
        std::fill(line + count, line + steps.size() * per_word<Factor>, Factor{});
      }
      transpose(panel_width, steps.size(), &words[0][0], word_pitch,
                weights_at(group, panel, steps.begin), panel_width);
    }
  }

  void pack_flipped(Index group, Index panel, int first_cell) const {
    const int inputs = op_.inputs(), taps = patches_.taps(), across = patches_.across.taps;
    const auto values = [&](int tap, Index column, auto access) {
      if (tap >= taps) return zeros();
      const int cell =
          first_cell + (tap / inputs / across * op_.kernel + tap / inputs % across) * op_.spread;
      return rounded_to<T>(
          access.load(op_.weight_address(group, cell, tap % inputs, panel * panel_width + column)));
    };
    for (int step = 0; step < steps_; ++step) {
      for_each_vector(width_of(panel), [&](Index j, auto access) {
        store(is_bf16<Factor> ? paired(values(2 * step, j, access), values(2 * step + 1, j, access))
                              : values(step, j, access),
              weights_at(group, panel, step) + j);
      });
    }
  }

  // Where each pixel's first output of the block goes.
  void find_outputs(const Block& block, T** to) const {
    PatchMatrix::Position at = patches_.position(block.pixels.begin);
    T* const first = output_ + block.group * op_.outputs();
    for (Index i = 0; i < block.pixels.size(); ++i, patches_.advance(at))
      to[i] = first + at.image * op_.out.size() +
              (Index{at.i} * op_.out.width + at.j) * op_.spread * op_.out.channels;
  }

  void pack_patches(const Block& block, Range steps, float* lines) const {
    const Range taps = taps_of(steps);
    PatchReader<T> reader(patches_, op_.input, block.group, block.pixels.begin, taps);
    const auto padding = static_cast<int>(steps.size() * per_word<Factor> - taps.size());
    for (Index i = 0; i < block.pixels.size(); ++i) {
      auto* const line = reinterpret_cast<Factor*>(lines + i * word_pitch);
      reader.read_line(line);
      for (int j = 0; j < 3; ++j) {
        if (j < padding) line[taps.size() + j] = Factor{};
      }
    }
  }

  HWY_INLINE void write_out(const Block& block, Index panel, Range rows, const PackedProduct& p,
                            T* const* outputs) const {
    const Index first = panel * panel_width;
    const float* const bias = op_.bias ? op_.bias + block.group * op_.outputs() + first : nullptr;
    for_each_vector(p.columns,
                    [&, write = op_.write, c = p.c, pitch = p.c_pitch](Index j, auto access) {
                      const Vec start = bias ? access.load(bias + j) : zeros();
                      for (Index i = rows.begin; i < rows.end; ++i)
                        put(load(c + i * pitch + j) + start, outputs[i] + first + j, write, access);
                    });
  }

  void multiply_block(const Block& block, const Block& next_block, float* lines,
                      float* sums) const {
    T *outputs[block_pixels], *next_outputs[block_pixels];
    find_outputs(block, outputs);
    if (stages() == 1) find_outputs(next_block, next_outputs);
    const Instruction instruction = instruction_for(op_.how);
    const bool weights_stay_near = Index{steps_} * op_.outputs() <= 1 << 16;
    Lookahead ahead;
    for (int stage = 0; stage < stages(); ++stage) {
      const Range steps = steps_of(stage);
      pack_patches(block, steps, lines);
      const bool last = stage + 1 == stages();
      const int next_stage = last ? 0 : stage + 1;
      const Block& next = last ? next_block : block;
      PatchReader<T> coming(patches_, op_.input, next.group, next.pixels.begin,
                            taps_of(steps_of(next_stage)));
      for (Index panel = block.panels.begin; panel < block.panels.end; ++panel) {
        ahead.clear();
        if (!weights_stay_near)
          ahead.add(panel + 1 < block.panels.end
                        ? weights_at(block.group, panel + 1, steps.begin)
                        : weights_at(next.group, next.panels.begin, steps_of(next_stage).begin),
                    steps.size() * panel_width);
        const Range share =
            split(next.pixels.size(), block.panels.size(), panel - block.panels.begin);
        coming.ask_for(share.size(), ahead);
        for (Index i = share.begin; next_stage + 1 == stages() && i < share.end; ++i)
          ahead.add((last ? next_outputs : outputs)[i] + next.panels.begin * panel_width,
                    next.panels.size() * panel_width);

        // A single stage needs its sums only until they are written out.
        const Index place =
            stages() == 1 ? 0 : (panel - block.panels.begin) * block_pixels * panel_width;
        const PackedProduct p{.rows = static_cast<int>(block.pixels.size()),
                              .columns = width_of(panel),
                              .steps = static_cast<int>(steps.size()),
                              .a = lines,
                              .b = weights_at(block.group, panel, steps.begin),
                              .b_pitch = panel_width,
                              .c = sums + place,
                              .c_pitch = panel_width,
                              .write = stage == 0 ? Write::overwrite : Write::accumulate};
        multiply_packed<false>(instruction, p, ahead, [&](Range rows) {
          if (last) write_out(block, panel, rows, p, outputs);
        });
      }
    }
  }

  const PackedOf<T>& op_;
  PatchMatrix patches_;
  T* output_;
  int steps_, panels_;
  Scratch<float> weights_;  // groups x panels x steps x panel_width
};

template <class T, class Factor>
void correlate_phases(Context& context, const PackedOf<T>& op) {
  const auto run = [&](Sliding down, Sliding across, int first_cell, T* output) {
    if (down.taps * across.taps == 0 && op.write == Write::accumulate) return;
    const PackedCorrelation<T, Factor> one(
        context, op, {op.batch, down, across, op.in.channels, op.inputs()}, output);
    one.pack_weights(context, first_cell);
    one.run(context);
  };
  if (!op.flipped)
    return run({op.in.height, op.out.height, op.kernel, op.stride, -op.pad},
               {op.in.width, op.out.width, op.kernel, op.stride, -op.pad}, 0, op.output);
  const int last = op.kernel - 1;
  for (int y = 0; y < std::min(op.spread, op.out.height); ++y) {
    for (int x = 0; x < std::min(op.spread, op.out.width); ++x) {
      const Phase down({op.out.height, op.in.height, op.kernel, op.spread, op.pad - last}, y),
          across({op.out.width, op.in.width, op.kernel, op.spread, op.pad - last}, x);
      run(down.over_dy, across.over_dy, (last - down.last_tap) * op.kernel + last - across.last_tap,
          op.output + (Index{y} * op.out.width + x) * op.out.channels);
    }
  }
}

// Packs lines as steps, each word_pitch long.
template <class Factor, class T>
void pack_steps(PatchReader<T> reader, Index lines, Index columns, float* to) {
  for (Index line = 0; line < Index{steps_for<Factor>(lines)} * per_word<Factor>;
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
    const ThreadScratch operands(context, 2 * sum_steps * word_pitch),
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
    float *const a = operands, *const b = operands + sum_steps * word_pitch;
    const Index panels = ceil_div<Index>(block.taps.size(), panel_width);
    Lookahead ahead;
    for (Index first = block.pixels.begin; first < block.pixels.end; first += stage_pixels) {
      const Index count = std::min(stage_pixels, block.pixels.end - first);
      pack_steps<Factor>(dy_from(block, first), count, block.filters.size(), a);
      pack_steps<Factor>(patches_from(block, first), count, block.taps.size(), b);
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
             .steps = steps_for<Factor>(count),
             .a = a,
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
void correlate_packed(Context& context, const PackedOf<T>& op) {
  op.how == Factors::pairs ? correlate_phases<T, T>(context, op)
                           : correlate_phases<T, float>(context, op);
}

template <class T>
void sum_packed(Context& context, const PackedSumsOf<T>& op) {
  op.how == Factors::pairs ? PackedWeightGradient<T, T>(op).run(context)
                           : PackedWeightGradient<T, float>(op).run(context);
}

PARSIMONY_BOTH_TYPES(Packed, correlate_packed)
PARSIMONY_BOTH_TYPES(PackedSums, sum_packed)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_AS(by_packing, Packed, correlate_packed)
PARSIMONY_DISPATCH_AS(by_packing, PackedSums, sum_packed)
}  // namespace parsimony::cpu
#endif
