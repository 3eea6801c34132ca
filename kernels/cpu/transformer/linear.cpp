// The two linear layers of kernels/transformer/linear.h, as one product of 32-bit words. A word is
// a float or four bytes.
//
// The weights are first laid out in panels, one output to a vector lane. A work item is a block of
// rows, which it normalises and perhaps rounds into a buffer that stays in L2. A tile of a few rows
// by one panel then sums the whole depth in registers, and is finished while it is still in L1.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transformer/linear.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/byte_product.h"
#include "kernels/cpu/transformer/token_math.h"
#include "kernels/transformer/linear.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

struct InFloats {
  static constexpr int per_word = 1, height = lanes >= 16 ? 12 : 6, vectors = 2;
  static HWY_INLINE Vec add(Vec a, Vec b, Vec sum) { return hn::MulAdd(a, b, sum); }
};

template <bool Vnni>
struct InBytes {
  static constexpr int per_word = 4, height = Vnni && lanes < 16 ? 6 : byte_tile_rows,
                       vectors = byte_tile_vectors;
  static HWY_INLINE Vec add(Vec a, Vec b, Vec sum) {
    const auto ints = [](Vec v) { return hn::BitCast(Ints{}, v); };
    return hn::BitCast(Floats{}, add_byte_products<Vnni>(ints(a), ints(b), ints(sum)));
  }
};

// Memory that is needed soon. A tile asks for its share of it, a little at each step.
struct Coming {
  const char* at;
  Index per_step;

  Coming(const float* first, Index words, Index steps)
      : at(reinterpret_cast<const char*>(first)),
        per_step(std::min<Index>(4 * words / steps, 64)) {}
};

template <class In>
HWY_NOINLINE void multiply_words(const float* rows, Index pitch, const float* panel, int steps,
                                 float* tile, std::array<Coming, 2>& coming) {
  constexpr int height = In::height, vectors = In::vectors;
  Vec sums[height][vectors];
#pragma GCC unroll 28
  for (int at = 0; at < height * vectors; ++at) sums[at / vectors][at % vectors] = zeros();
  auto [weights, inputs] = coming;
  for (const float* const end = rows + steps; rows < end; ++rows, panel += Index{vectors} * lanes) {
    __builtin_prefetch(weights.at, 0, 2), weights.at += weights.per_step;
    __builtin_prefetch(inputs.at, 0, 2), inputs.at += inputs.per_step;
    Vec right[vectors];
#pragma GCC unroll 4
    for (Index v = 0; v < vectors; ++v) right[v] = load(panel + v * lanes);
#pragma GCC unroll 14
    for (Index i = 0; i < height; ++i) {
      const Vec left = splat(rows[i * pitch]);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[i][v] = In::add(left, right[v], sums[i][v]);
    }
  }
  coming = {weights, inputs};
#pragma GCC unroll 28
  for (Index at = 0; at < Index{height} * vectors; ++at)
    store(sums[at / vectors][at % vectors], tile + at * lanes);
}

HWY_INLINE void store_low_bytes(IntVec levels, float* words, Index at) {
  hn::StoreU(hn::TruncateTo(Bytes{}, hn::BitCast(Words{}, levels)), Bytes{},
             reinterpret_cast<std::uint8_t*>(words) + at);
}

RowLevels round_row(const float* x, int count, float* words) {
  Vec low = splat(x[0]), high = low;
  for_each_vector(count, [&](Index i, auto access) {
    const Vec value = access.load_or(x[0], x + i);
    low = hn::Min(low, value), high = hn::Max(high, value);
  });
  const RowLevels levels = RowLevels::between(hn::GetLane(hn::MinOfLanes(Floats{}, low)),
                                              hn::GetLane(hn::MaxOfLanes(Floats{}, high)));
  for_each_vector(count, [=](Index i, auto access) {
    store_low_bytes(
        hn::NearestInt((access.load(x + i) - splat(levels.low)) * splat(levels.per_unit)), words,
        i);
  });
  return levels;
}

// Returns the worth of a level, and the sum of the rounded weights.
std::pair<float, float> round_weights(const float* weights, int count, float* words) {
  Vec largest = zeros();
  for_each_vector(count, [&](Index i, auto access) {
    const Vec w = access.load(weights + i);
    const Vec partner =
        lanes > 1 ? hn::Reverse2(Floats{}, w) : splat(i % 2 == 1 ? weights[i - 1] : 0);
    largest = hn::Max(largest, hn::Max(hn::Abs(w), hn::Abs(w + partner)));
  });
  const float per_unit = weight_levels_per_unit(hn::GetLane(hn::MaxOfLanes(Floats{}, largest)));
  IntVec sum = hn::Zero(Ints{});
  words[(count - 1) / 4] = 0;  // a single lane does not fill up the last word
  for_each_vector(count, [&](Index i, auto access) {
    const IntVec levels = hn::NearestInt(access.load(weights + i) * splat(per_unit));
    store_low_bytes(levels, words, i);
    sum += levels;
  });
  return {1 / per_unit, static_cast<float>(hn::GetLane(hn::SumOfLanes(Ints{}, sum))) / per_unit};
}

template <class In>
class LinearKernel {
 public:
  LinearKernel(Context& context, const FusedLinear& op)
      : op_(op),
        steps_(ceil_div(op.inputs, In::per_word)),
        pitch_(round_up(steps_, 16) + 16),
        panels_(ceil_div(op.outputs, width)),
        weights_(context, panels_ * steps_ * width),
        terms_(context, 2 * panels_ * width) {}

  void run(Context& context) const {
    const Index tiles = ceil_div(op_.rows, height), threads = context.threads(),
                most_tiles =
                    std::clamp<Index>(words_in_l2 / pitch_ / height, 4, most_rows / height),
                blocks = std::min(round_up(ceil_div(tiles, most_tiles), threads), tiles);
    const ThreadScratch lines(context, std::max<Index>(most_tiles * height, width) * pitch_),
        normalized(context, op_.inputs);
    context.parallel_for(panels_, [&](Index panel, int thread) { pack(panel, lines[thread]); });
    const auto rows_of = [&](Index block) {
      const Range some = split(tiles, blocks, block % blocks);
      return Range{some.begin * height, std::min<Index>(some.end * height, op_.rows)};
    };
    context.parallel_for(blocks, [&](Index block, int thread) {
      multiply_block(rows_of(block), rows_of(block + 1), lines[thread], normalized[thread]);
    });
  }

 private:
  static constexpr int height = In::height, width = In::vectors * lanes, most_rows = 96,
                       words_in_l2 = 1 << 16;
  static constexpr bool in_bytes = In::per_word == 4;

  float* panel_at(Index panel) const { return &weights_[panel * steps_ * width]; }
  int width_of(Index panel) const { return std::min<int>(width, op_.outputs - panel * width); }

  void pack(Index panel, float* lines) const {
    const float* const from = op_.weight + panel * width * op_.inputs;
    const int count = width_of(panel);
    if (count < width) std::fill_n(panel_at(panel), steps_ * width, 0.0F);
    if (!in_bytes) return transpose(count, steps_, from, op_.inputs, panel_at(panel), width);
    for (Index i = 0; i < count; ++i)
      std::tie(terms_[panel * width + i], terms_[(panels_ + panel) * width + i]) =
          round_weights(from + i * op_.inputs, op_.inputs, lines + i * pitch_);
    transpose(count, steps_, lines, pitch_, panel_at(panel), width);
  }

  RowLevels prepare_row(const float* x, float* line, float* room) const {
    if (op_.norm_weight) {
      float* const to = in_bytes ? room : line;
      normalize_token<float>(
          {1, op_.inputs, op_.epsilon, x, op_.norm_weight, op_.norm_bias, to, nullptr, nullptr}, x,
          to);
      x = to;
    }
    if (in_bytes) return round_row(x, op_.inputs, line);
    if (x != line) copy(x, op_.inputs, line);
    return {};
  }

  void multiply_block(Range rows, Range next_rows, float* lines, float* room) const {
    RowLevels levels[most_rows];
    for (Index i = 0; i < rows.size(); ++i)
      levels[i] = prepare_row(op_.x + (rows.begin + i) * op_.inputs, lines + i * pitch_, room);
    const Index tiles = ceil_div<Index>(rows.size(), height);
    std::fill(lines + rows.size() * pitch_, lines + tiles * height * pitch_, 0.0F);
    const Coming inputs(op_.x + next_rows.begin * op_.inputs, next_rows.size() * op_.inputs,
                        panels_ * tiles * steps_);
    std::array coming = {inputs, inputs};
    for (Index panel = 0; panel < panels_; ++panel) {
      coming[0] = {panel_at((panel + 1) % panels_), Index{steps_} * width, tiles * steps_};
      for (Index i = 0; i < rows.size(); i += height) {
        const Range some{rows.begin + i, std::min(rows.begin + i + height, rows.end)};
        HWY_ALIGN float tile[height * width];
        ask_for_results(some, panel);
        multiply_words<In>(lines + i * pitch_, pitch_, panel_at(panel), steps_, tile, coming);
        (op_.gelu ? finish<true> : finish<false>)(*this, some, panel, tile, levels + i);
      }
    }
  }

  HWY_INLINE void ask_for_results(Range rows, Index panel) const {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index j = 0, at = row * op_.outputs + panel * width; j < width_of(panel); j += 16) {
        __builtin_prefetch(op_.y + at + j, 1, 2);
        if (op_.residual) __builtin_prefetch(op_.residual + at + j, 0, 2);
      }
    }
  }

  template <bool Gelu>
  static void finish(const LinearKernel& self, Range rows, Index panel, const float* tile,
                     const RowLevels* levels) {
    const FusedLinear op = self.op_;
    for_each_vector(self.width_of(panel), [&](Index j, auto access) {
      const Index column = panel * width + j;
      const Vec bias = access.load(op.bias + column),
                scale = op.scale ? access.load(op.scale + column) : splat(1),
                step = in_bytes ? access.load(&self.terms_[column]) : zeros(),
                sum = in_bytes ? access.load(&self.terms_[self.panels_ * width + column]) : zeros();
      for (Index i = 0, at = rows.begin * op.outputs + column; i < rows.size();
           ++i, at += op.outputs) {
        Vec y = load(tile + i * width + j);
        y = in_bytes ? hn::MulAdd(hn::ConvertTo(Floats{}, hn::BitCast(Ints{}, y)),
                                  step * splat(levels[i].step),
                                  hn::MulAdd(sum, splat(levels[i].low), bias))
                     : y + bias;
        if (Gelu) y = y * (op.by_tanh ? tanh_below(y) : normal_below(y));
        access.store(op.residual ? hn::MulAdd(scale, y, access.load(op.residual + at)) : scale * y,
                     op.y + at);
      }
    });
  }

  const FusedLinear& op_;
  int steps_;
  Index pitch_, panels_;
  Scratch<float> weights_;  // panels x steps x width
  Scratch<float> terms_;    // round_weights' first result for each output, and then its second
};

void linear_in_floats(Context& context, const FusedLinear& op) {
  LinearKernel<InFloats>(context, op).run(context);
}

void linear_in_bytes(Context& context, const FusedLinear& op, bool vnni) {
  vnni ? LinearKernel<InBytes<true>>(context, op).run(context)
       : LinearKernel<InBytes<false>>(context, op).run(context);
}

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(FusedLinear, linear_in_floats)
HWY_EXPORT(linear_in_bytes);

Candidates<ByteLinear> candidates(const Context&, const ByteLinear&) {
  const auto in_bytes = [](bool vnni) {
    return [vnni](Context& context, const ByteLinear& op) {
      HWY_DYNAMIC_DISPATCH(linear_in_bytes)(context, op.layer, vnni);
    };
  };
  Candidates<ByteLinear> list = {{"general", always, in_bytes(false)}};
  if (has_vnni()) list.insert(list.begin(), {"vnni", always, in_bytes(true)});
  return list;
}

void run(Context& context, const ByteLinear& op) { run_chosen(context, op); }
}  // namespace parsimony::cpu
#endif
