// Convolution of any shape and either type, as products of packed blocks (packed_product.h). The
// forward pass, and each phase of the input gradient, is patches[pixel, tap] x weights[tap,
// output].
//
// A work item is a block of the result, which it keeps in float32 while the depth passes in stages.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/packed.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/kernels.h"
#include "kernels/cpu/conv/patch_reader.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// A block of each operand, and one of the result, fit in L2 together.
constexpr int block_pixels = 144, block_outputs = 512;

// One correlation with no gaps in its input: all of a forward pass, or a phase of a gradient.
template <class T, class Factor>
class PackedCorrelation {
 public:
  PackedCorrelation(Context& context, const PackedOf<T>& op, const PatchMatrix& patches, T* output)
      : op_(op),
        patches_(patches),
        output_(output),
        steps_(steps_for<Factor>(patches.taps(), op.how)),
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
    const int multiple = step_multiple(op_.how);
    const Range some = split(steps_ / multiple, stages(), stage);
    return {multiple * some.begin, multiple * some.end};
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
      for (int j = 0; j < padding; j += lanes)
        Tail{std::min(padding - j, lanes)}.store(zeros(), line + taps.size() + j);
    }
  }

  HWY_INLINE void write_out(const Block& block, Index panel, Range rows, const PackedProduct& p,
                            T* const* outputs) const {
    const Index first = panel * panel_width;
    const float* const bias = op_.bias ? op_.bias + block.group * op_.outputs() + first : nullptr;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // Beside AMX's products, rounding by hand would be much of the time. This does it in one step.
    if (is_bf16<T> && op_.how == Factors::tiles && p.columns == panel_width) {
      const Vec left = bias ? load(bias) : zeros(), right = bias ? load(bias + lanes) : zeros();
      const bool adds = op_.write == Write::accumulate;
      for (Index i = rows.begin; i < rows.end; ++i) {
        T* const to = outputs[i] + first;
        Vec low = load(p.c + i * panel_width) + left,
            high = load(p.c + i * panel_width + lanes) + right;
        if (adds) low += load(to), high += load(to + lanes);
        asm("vcvtne2ps2bf16 %0, %1, %0" : "+v"(low.raw) : "v"(high.raw));
        store(low, reinterpret_cast<float*>(to));
      }
      return;
    }
#endif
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
    const AmxTiles tiles(instruction == Instruction::amx);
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

template <class T>
void correlate_packed(Context& context, const PackedOf<T>& op) {
  op.how != Factors::floats ? correlate_phases<T, T>(context, op)
                            : correlate_phases<T, float>(context, op);
}

PARSIMONY_BOTH_TYPES(Packed, correlate_packed)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_AS(by_packing, Packed, correlate_packed)
}  // namespace parsimony::cpu
#endif
