// Convolution whose groups have one input channel each. There is no sum over channels to make a
// product of, so vectors run across the filters, and a work item is one row of one image.
//
// Where a channel has several filters, the input is first repeated to match them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/conv/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/conv/kernels.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// The taps of a kernel that meet an input from one output position: first, first + spread, ...
// meet `count` neighbouring inputs from `input` on.
struct Reach {
  int first = 0, input = 0, count = 0;

  template <class T>
  Reach(const CorrelationOf<T>& op, int position, int size) {
    const int start = position * op.stride - op.pad;
    input = ceil_div(std::max(start, 0), op.spread);
    first = input * op.spread - start;
    count = std::max(std::min(ceil_div(op.kernel - first, op.spread), size - input), 0);
  }
};

template <class T>
std::vector<Reach> reaches_across(const CorrelationOf<T>& op) {
  std::vector<Reach> all;
  all.reserve(op.out.width);
  for (int j = 0; j < op.out.width; ++j) all.emplace_back(op, j, op.in.width);
  return all;
}

// The input with as many channels as the output has.
template <class T>
class Repeated {
 public:
  Repeated(Context& context, CorrelationOf<T>& op)
      : values_(context, op.outputs() > 1 ? op.batch * op.in.size() * op.outputs() : 0) {
    if (op.outputs() == 1) return;
    context.parallel_ranges(op.batch * op.in.size(), stream_grain,
                            [&, times = op.outputs()](Range some) {
                              for (Index i = some.begin; i < some.end; ++i)
                                std::fill_n(&values_[i * times], times, op.input[i]);
                            });
    op.input = values_.data();
    op.in.channels = op.groups = op.out.channels;
  }

 private:
  Scratch<T> values_;
};

// Calls visit(the tap's number, its input's offset).
template <class T, class Visit>
HWY_INLINE void for_each_tap(const CorrelationOf<T>& op, Index image, Reach down, Reach across,
                             const Visit& visit) {
  for (int r = 0; r < down.count; ++r) {
    const Index pixel = (image * op.in.height + down.input + r) * op.in.width + across.input;
    for (int s = 0; s < across.count; ++s)
      visit((down.first + r * op.spread) * op.kernel + across.first + s * op.spread,
            (pixel + s) * op.in.channels);
  }
}

template <class T>
void correlate_channels(Context& context, const CorrelationOf<T>& given) {
  CorrelationOf<T> op = given;
  const Repeated<T> repeated(context, op);
  const int cells = op.kernel * op.kernel, filters = op.in.channels, together = op.inputs();
  const Index pitch = round_up(filters, lanes);
  const Scratch<float> weights(context, cells * pitch);
  for (Index i = 0; i < Index{filters} * cells; ++i)
    weights[(op.flipped ? cells - 1 - i % cells : i % cells) * pitch + i / cells] = T(op.weight[i]);
  const std::vector<Reach> columns = reaches_across(op);
  const ThreadScratch pixels(context, pitch);
  context.parallel_for(Index{op.batch} * op.out.height, [&, op](Index line, int thread) {
    const Index image = line / op.out.height;
    const Reach down(op, static_cast<int>(line % op.out.height), op.in.height);
    T* output = op.output + line * op.out.width * op.out.channels;
    for (const Reach& across : columns) {
      for_each_vector(filters, [&](Index f, auto access) {
        Vec sum = op.bias ? access.load(op.bias + f) : zeros();
        for_each_tap(op, image, down, across, [&](Index cell, Index at) {
          sum = hn::MulAdd(access.load(op.input + at + f), access.load(&weights[cell * pitch + f]),
                           sum);
        });
        together == 1 ? put(sum, output + f, op.write, access) : store(sum, pixels[thread] + f);
      });
      for (Index c = 0; together > 1 && c < op.out.channels; ++c) {
        float sum = op.write == Write::accumulate ? float{output[c]} : 0;
        for (int f = 0; f < together; ++f) sum += pixels[thread][c * together + f];
        output[c] = T(sum);
      }
      output += op.out.channels;
    }
  });
}

template <class T>
void sum_taps(Context& context, const ConvWeightGradientOf<T>& gradient) {
  auto op = CorrelationOf<T>::of(gradient);
  const Repeated<T> repeated(context, op);
  const int cells = op.kernel * op.kernel, filters = op.out.channels;
  const Index pitch = round_up(filters, lanes), lines = Index{op.batch} * op.out.height,
              parts = std::min<Index>(lines, 64);
  const std::vector<Reach> columns = reaches_across(op);
  const Scratch<float> sums(context, parts * cells * pitch);
  context.parallel_for(parts, [&, op](Index part, int) {
    float* const mine = &sums[part * cells * pitch];
    std::fill_n(mine, cells * pitch, 0.0F);
    const Range some = split(lines, parts, part);
    const T* dy = gradient.dy + some.begin * op.out.width * filters;
    for (Index line = some.begin; line < some.end; ++line) {
      const Index image = line / op.out.height;
      const Reach down(op, static_cast<int>(line % op.out.height), op.in.height);
      for (const Reach& across : columns) {
        for_each_vector(filters, [&](Index f, auto access) {
          const Vec factor = access.load(dy + f);
          for_each_tap(op, image, down, across, [&](Index cell, Index at) {
            float* const sum = mine + cell * pitch + f;
            store(hn::MulAdd(access.load(op.input + at + f), factor, load(sum)), sum);
          });
        });
        dy += filters;
      }
    }
  });
  for (Index part = 1; part < parts; ++part)
    add(&sums[part * cells * pitch], cells * pitch, sums.data());
  transpose(cells, filters, sums.data(), pitch, gradient.dweight, cells);
}

PARSIMONY_BOTH_TYPES(Correlation, correlate_channels)
PARSIMONY_BOTH_TYPES(ConvWeightGradient, sum_taps)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_AS(by_channels, Correlation, correlate_channels)
PARSIMONY_DISPATCH_AS(by_channels, ConvWeightGradient, sum_taps)
}  // namespace parsimony::cpu
#endif
