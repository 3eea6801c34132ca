// Soft assignments. Vectors run across the centres of one row, or the columns of one centre.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/soft.cpp"
#include <hwy/foreach_target.h>

#include <numbers>

#include "kernels/cpu/simd.h"
#include "kernels/dense.h"
#include "kernels/soft.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE int first_maximum(const float* scores, int count) {
  Vec tops = splat(-INFINITY), places = zeros(), place = hn::Iota(Floats{}, 0);
  for_each_vector(count, [&](Index k, auto access) {
    const Vec score = access.load_or(-INFINITY, scores + k);
    places = hn::IfThenElse(score > tops, place, places);
    tops = hn::Max(score, tops);
    place += splat(lanes);
  });
  const Vec candidates = hn::IfThenElse(tops == hn::MaxOfLanes(Floats{}, tops), places,
                                        splat(static_cast<float>(count - 1)));
  return static_cast<int>(hn::GetLane(hn::MinOfLanes(Floats{}, candidates)));
}

// 2^x for x <= 0, to 2e-7, in a third of the instructions of a general exponential. The odds of a
// far centre stop at 2^-100.
HWY_INLINE Vec power_of_two(Vec x) {
  x = hn::Max(x, splat(-100));
  const Vec whole = hn::Round(x), fraction = x - whole;
  Vec power = splat(1.3400432e-3F);
  for (const float term : {9.6760367e-3F, 5.5503272e-2F, 0.24022107F, 0.69314719F, 1.0000001F})
    power = hn::MulAdd(power, fraction, splat(term));
  return hn::BitCast(Floats{},
                     hn::BitCast(Ints{}, power) + hn::ShiftLeft<23>(hn::ConvertTo(Ints{}, whole)));
}

// Turns a row's scores into p, and returns how far sum p d exceeds the least d.
HWY_INLINE float soften(float* scores, int count, int nearest, float sharpness) {
  if (sharpness == 0) {
    std::fill_n(scores, count, 0.0F);
    scores[nearest] = 1;
    return 0;
  }
  const Vec best = splat(scores[nearest]);
  Vec totals = zeros(), excess = zeros();
  for_each_vector(count, [&](Index k, auto access) {
    const Vec gap = best - access.load(scores + k);  // half the distances' gap
    const Vec odds =
        access.keep(power_of_two(gap * splat(-2 * std::numbers::log2e_v<float> * sharpness)));
    totals += odds;
    excess = hn::MulAdd(odds, gap, excess);
    access.store(odds, scores + k);
  });
  const float share = 1 / sum_of(totals);
  for_each_vector(count, [&](Index k, auto access) {
    access.store(access.load(scores + k) * splat(share), scores + k);
  });
  return 2 * share * sum_of(excess);
}

// p first holds the scores x.mu - |mu|^2 / 2. They give the gaps between a row's distances, and
// its least distance is measured directly.
HWY_FLATTEN void soft_assign(Context& context, const SoftAssign& op) {
  const Scratch<float> bias(context, op.k);
  const Scratch<int> nearest(context, op.rows);
  context.parallel_for(op.k, [&](Index k, int) {
    bias[k] = -0.5F * sum_of_squares(op.dim, [&](Index d, auto access) {
      return access.load(op.centers + k * op.dim + d);
    });
  });
  // Short rows make p larger than x, so each block of it is made just before it is read.
  const bool by_blocks = op.dim < op.k;
  const Index pitch = round_up(op.k, lanes);
  const Scratch<float> transposed(context, by_blocks ? op.dim * pitch : 0);
  if (by_blocks) {
    transpose(op.k, op.dim, op.centers, op.dim, transposed.data(), pitch);
  } else {
    run(context, Matmul{op.rows, op.k, op.dim, op.x, false, op.centers, true, bias.data(), op.p});
  }

  const Index grain = ceil_div<Index>(stream_grain, op.k + op.dim);
  const double least = context.parallel_sum(op.rows, grain, [&](Range rows) {
    if (by_blocks) {
      multiply({.rows = static_cast<int>(rows.size()),
                .columns = op.k,
                .steps = op.dim,
                .a = {op.x + rows.begin * op.dim, op.dim},
                .b = {transposed.data(), pitch},
                .start = {bias.data(), 0},
                .c = op.p + rows.begin * op.k,
                .c_row = op.k});
    }
    for (Index i = rows.begin; i < rows.end; ++i) nearest[i] = first_maximum(op.p + i * op.k, op.k);
    double sum = 0;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const float* center = op.centers + Index{nearest[i]} * op.dim;
      sum += sum_of_squares(op.dim, [&](Index d, auto access) {
        return access.load(op.x + i * op.dim + d) - access.load(center + d);
      });
    }
    return sum;
  });
  const float sharpness = *op.sharpness = sharpness_of(op.temperature, least / op.rows);
  const int blocks = ceil_div<Index>(op.rows, grain);
  const Scratch<float> block_weights(context, Index{blocks} * op.k);
  *op.cost = least + context.parallel_sum(op.rows, grain, [&](Range rows) {
    double sum = 0;
    for (Index i = rows.begin; i < rows.end; ++i)
      sum += soften(op.p + i * op.k, op.k, nearest[i], sharpness);
    for_each_vector(op.k, [&](Index k, auto access) {
      Vec weight = zeros();
      for (Index i = rows.begin; i < rows.end; ++i) weight += access.load(op.p + i * op.k + k);
      access.store(weight, &block_weights[rows.begin / grain * op.k + k]);
    });
    return sum;
  });
  run(context, ColumnSum{blocks, op.k, block_weights.data(), op.weights});
  std::fill_n(op.counts, op.k, 0);
  for (Index i = 0; i < op.rows; ++i) ++op.counts[nearest[i]];
}

void soft_assign_backward(Context& context, const SoftAssignBackward& op) {
  context.parallel_ranges(op.rows, ceil_div<Index>(stream_grain, op.k), [&](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Range row{i * op.k, (i + 1) * op.k};
      Vec products = zeros();
      for_each_vector(row, [&](Index at, auto access) {
        products = hn::MulAdd(access.load(op.p + at), access.load(op.dp + at), products);
      });
      const Vec mean = splat(sum_of(products)), factor = splat(2 * *op.sharpness);
      for_each_vector(row, [&](Index at, auto access) {
        access.store(factor * (access.load(op.p + at) * (access.load(op.dp + at) - mean)),
                     op.dp + at);
      });
    }
  });
}

void soft_update(Context& context, const SoftUpdate& op) {
  const SoftClusters& c = op.clusters;
  *op.penalty = op.penalty_from(context.parallel_sum(c.k, 1, [&](Range one) {
    const Index k = one.begin, start = k * c.dim;
    if (op.hits) op.hits[k] += op.counts[k];
    const Vec per_weight = splat(c.per_weight(k)), kept = splat(c.kept(k)),
              alpha = splat(c.smoothing.alpha);
    const float gap = sum_of_squares(c.dim, [&](Index d, auto access) {
      const Vec mean = access.load(c.sums + start + d) * per_weight,
                before = access.load(op.before + start + d);
      access.store(hn::MulAdd(alpha, mean, kept * before), op.after + start + d);
      return before - mean;
    });
    return c.empty(k) ? 0 : c.weights[k] * gap;
  }));
}

void soft_update_backward(Context& context, const SoftUpdateBackward& op) {
  const SoftClusters& c = op.clusters;
  context.parallel_for(c.k, [&](Index k, int) {
    const Vec direct = splat(op.last ? op.scale : 0), per_weight = splat(c.per_weight(k));
    Vec offset = zeros();
    for_each_vector(Range{k * c.dim, (k + 1) * c.dim}, [&](Index at, auto access) {
      const Vec after = access.load(op.after + at), sum = access.load(c.sums + at);
      const Vec gradient =
          op.last ? direct * (splat(c.weights[k]) * after - sum) : access.load(op.gradient + at);
      const Vec of_sum = splat(c.smoothing.alpha) * gradient * per_weight;
      offset += splat(0.5F) * direct * after * after - of_sum * sum * per_weight;
      access.store(of_sum - direct * after, op.pull + at);
      access.store(splat(c.kept(k)) * gradient, op.gradient + at);
    });
    op.offset[k] = sum_of(offset);
  });
}

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(SoftAssign, soft_assign)
PARSIMONY_DISPATCH(SoftAssignBackward, soft_assign_backward)
PARSIMONY_DISPATCH(SoftUpdate, soft_update)
PARSIMONY_DISPATCH(SoftUpdateBackward, soft_update_backward)
}  // namespace parsimony::cpu
#endif
