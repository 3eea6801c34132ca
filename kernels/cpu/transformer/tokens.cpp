// The operations of kernels/transformer/tokens.h. A work item is a band of rows, and vectors run
// along a row.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transformer/tokens.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/transformer/token_math.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr Index band_tokens = 64;

// Calls body(row, sums) for each row. The `count` sums of all the bands are added in order.
template <class Body>
std::vector<float> sum_over_rows(Context& context, int rows, Index count, const Body& body) {
  const Index bands = ceil_div<Index>(rows, band_tokens);
  const Scratch<float> sums(context, bands * count);
  context.parallel_ranges(rows, band_tokens, [&](Range band) {
    float* const mine = &sums[band.begin / band_tokens * count];
    std::fill_n(mine, count, 0.0F);
    for (Index row = band.begin; row < band.end; ++row) body(row, mine);
  });
  std::vector<float> total(count);
  for (Index band = 0; band < bands; ++band) add(&sums[band * count], count, total.data());
  return total;
}

template <class Body>
void for_each_row(Context& context, int rows, const Body& body) {
  context.parallel_ranges(rows, band_tokens, [&](Range band) {
    for (Index row = band.begin; row < band.end; ++row) body(row);
  });
}

template <class T>
void layer_norm(Context& context, const LayerNormOf<T>& op) {
  for_each_row(context, op.rows, [op](Index row) {
    std::tie(op.means[row], op.inverse_deviations[row]) =
        normalize_token(op, op.x + row * op.width, op.y + row * op.width);
  });
}

template <class T>
void layer_norm_backward(Context& context, const LayerNormBackwardOf<T>& op) {
  const std::vector<float> totals =
      sum_over_rows(context, op.rows, Index{2} * op.width, [op](Index row, float* sums) {
        const Index at = row * op.width;
        const Vec mean = splat(op.means[row]), inverse = splat(op.inverse_deviations[row]);
        Vec plain = zeros(), along = zeros();
        for_each_vector(op.width, [&](Index c, auto access) {
          const Vec z = (access.load(op.x + at + c) - mean) * inverse,
                    dy = access.load(op.dy + at + c), g = dy * access.load(op.weight + c);
          plain += g;
          along = hn::MulAdd(g, z, along);
          put(dy * z, sums + c, Write::accumulate, access);
          put(dy, sums + op.width + c, Write::accumulate, access);
        });
        plain = splat(sum_of(plain) / op.width);
        along = splat(sum_of(along) / op.width);
        for_each_vector(op.dx ? op.width : 0, [&](Index c, auto access) {
          const Vec z = (access.load(op.x + at + c) - mean) * inverse,
                    g = access.load(op.dy + at + c) * access.load(op.weight + c);
          put(hn::NegMulAdd(z, along, g - plain) * inverse, op.dx + at + c, op.write, access);
        });
      });
  copy(totals.data(), op.width, op.dweight);
  copy(&totals[op.width], op.width, op.dbias);
}

template <class T>
void gelu(Context& context, const GeluOf<T>& op) {
  context.parallel_ranges(op.count, stream_grain, [op](Range range) {
    for_each_vector(range, [op](Index i, auto access) {
      const Vec x = access.load(op.x + i), below = op.by_tanh ? tanh_below(x) : normal_below(x);
      if (!op.dy) return access.store(x * below, op.y + i);
      const Vec density = op.by_tanh ? tanh_density(x, below) : normal_density(x);
      access.store(access.load(op.dy + i) * hn::MulAdd(x, density, below), op.y + i);
    });
  });
}

template <class T>
void scaled_sum(Context& context, const ScaledSumOf<T>& op) {
  for_each_row(context, op.rows, [op](Index row) {
    for_each_vector(op.width, [op, at = row * op.width](Index c, auto access) {
      access.store(hn::MulAdd(access.load(op.scale + c), access.load(op.branch + at + c),
                              access.load(op.x + at + c)),
                   op.y + at + c);
    });
  });
}

template <class T>
void scaled_sum_backward(Context& context, const ScaledSumBackwardOf<T>& op) {
  const std::vector<float> totals =
      sum_over_rows(context, op.rows, op.width, [op](Index row, float* sums) {
        for_each_vector(op.width, [&, at = row * op.width](Index c, auto access) {
          const Vec dy = access.load(op.dy + at + c);
          put(dy * access.load(op.branch + at + c), sums + c, Write::accumulate, access);
          access.store(dy * access.load(op.scale + c), op.dbranch + at + c);
        });
      });
  copy(totals.data(), op.width, op.dscale);
}

template <class T>
void copy_runs(Context& context, const CopyRunsOf<T>& op) {
  context.parallel_for(op.runs, [op](Index run, int) {
    for_each_vector(op.length, [&](Index i, auto access) {
      put(op.x ? access.load(op.x + run * op.x_pitch + i) : zeros(), op.y + run * op.y_pitch + i,
          op.write, access);
    });
  });
}

PARSIMONY_BOTH_TYPES(LayerNorm, layer_norm)
PARSIMONY_BOTH_TYPES(LayerNormBackward, layer_norm_backward)
PARSIMONY_BOTH_TYPES(Gelu, gelu)
PARSIMONY_BOTH_TYPES(ScaledSum, scaled_sum)
PARSIMONY_BOTH_TYPES(ScaledSumBackward, scaled_sum_backward)
PARSIMONY_BOTH_TYPES(CopyRuns, copy_runs)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(LayerNorm, layer_norm)
PARSIMONY_DISPATCH_TYPED(LayerNormBackward, layer_norm_backward)
PARSIMONY_DISPATCH_TYPED(Gelu, gelu)
PARSIMONY_DISPATCH_TYPED(ScaledSum, scaled_sum)
PARSIMONY_DISPATCH_TYPED(ScaledSumBackward, scaled_sum_backward)
PARSIMONY_DISPATCH_TYPED(CopyRuns, copy_runs)

void run(Context& context, const ResizingMatrix& op) {
  context.parallel_ranges(op.size(), stream_grain, [&](Range some) {
    for (Index i = some.begin; i < some.end; ++i) op.matrix[i] = op.at(static_cast<int>(i));
  });
}
}  // namespace parsimony::cpu
#endif
