// The sums of k-means. They only stream memory, in loops that the compiler turns into vectors.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/nearest.h"
#include "kernels/kmeans/sums.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

void magnitude_range(Context& context, const MagnitudeRange& op) {
  constexpr Index grain = 16 * stream_grain;
  const Index parts = ceil_div(op.count, grain);
  const Scratch<int> largest(context, parts), least(context, parts);
  context.parallel_ranges(op.count, grain, [&](Range range) {
    auto high = hn::Zero(Ints{}), low = hn::Set(Ints{}, INT32_MAX);
    for_each_vector(range, [&](Index i, auto access) {
      const auto magnitude = hn::BitCast(Ints{}, hn::Abs(access.load(op.x + i)));
      high = hn::Max(high, magnitude);
      low = hn::IfThenElse(magnitude == hn::Zero(Ints{}), low, hn::Min(low, magnitude));
    });
    largest[range.begin / grain] = hn::GetLane(hn::MaxOfLanes(Ints{}, high));
    least[range.begin / grain] = hn::GetLane(hn::MinOfLanes(Ints{}, low));
  });
  op.bits[0] = *std::max_element(largest.data(), largest.data() + parts);
  op.bits[1] = *std::min_element(least.data(), least.data() + parts);
}

constexpr int summed_columns = 1024;

HWY_INLINE void add_limbs(const float* row, double sign, Index count, const double* rounders,
                          int limbs, double* sums, Index limb_pitch) {
  double rest[summed_columns];
#pragma omp simd
  for (Index d = 0; d < count; ++d) rest[d] = sign * row[d];
  for (int limb = 0; limb + 1 < limbs; ++limb, sums += limb_pitch) {
    const double rounder = rounders[limb];
#pragma omp simd
    for (Index d = 0; d < count; ++d) sums[d] += Limbs::cut(rest[d], rounder);
  }
#pragma omp simd
  for (Index d = 0; d < count; ++d) sums[d] += rest[d];
}

// A work item is a cluster, so its sums stay in L1.
void move_rows(Context& context, const MoveRows& op) {
  const Scratch<double> rounders(context, op.limbs.count);
  for (int limb = 0; limb < op.limbs.count; ++limb) rounders[limb] = op.limbs.rounder(limb);
  const Index dim = op.dim, slabs = ceil_div(op.dim, summed_columns), last = op.starts[op.k] - 1;
  const Index moves_ahead = 1 + 512 / dim;
  context.parallel_for(op.k * slabs, [&](Index item, int) {
    const Index cluster = item / slabs, column = item % slabs * summed_columns;
    const Index count = std::min<Index>(summed_columns, dim - column);
    const auto row_at = [&](Index at) {
      return op.x + MoveRows::row_of(op.moves[at]) * dim + column;
    };
    for (Index at = op.starts[cluster]; at < op.starts[cluster + 1]; ++at) {
      const float* const next = row_at(std::min(at + moves_ahead, last));
      for (Index d = 0; d < count; d += 16) __builtin_prefetch(next + d);
      add_limbs(row_at(at), op.moves[at] < 0 ? -1 : 1, count, rounders.data(), op.limbs.count,
                op.sums + cluster * op.limbs.count * dim + column, dim);
    }
  });
}

void means_of_sums(Context& context, const MeansOfSums& op) {
  context.parallel_ranges(op.k, ceil_div<Index>(stream_grain, op.dim), [&](Range clusters) {
    for (Index cluster = clusters.begin; cluster < clusters.end; ++cluster) {
      const double members = op.counts[cluster];
      for (Index column = 0; members > 0 && column < op.dim; column += summed_columns) {
        const Index count = std::min<Index>(summed_columns, op.dim - column);
        double total[summed_columns];
        std::fill_n(total, count, 0);
        for (Index limb = 0; limb < op.limbs; ++limb) {
          const double* const sums = op.sums + (cluster * op.limbs + limb) * op.dim + column;
#pragma omp simd
          for (Index d = 0; d < count; ++d) total[d] += sums[d];
        }
        float* const center = op.centers + cluster * op.dim + column;
#pragma omp simd
        for (Index d = 0; d < count; ++d) center[d] = static_cast<float>(total[d] / members);
      }
    }
  });
}

void center_distances(Context& context, const CenterDistances& op) {
  context.parallel_ranges(op.count, ceil_div<Index>(stream_grain, op.dim), [&](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      op.distances[i] =
          precise_distance(op.x + i * op.dim, 1, op.centers + Index{op.labels[i]} * op.dim, op.dim);
    }
  });
}

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(MagnitudeRange, magnitude_range)
PARSIMONY_DISPATCH(MoveRows, move_rows)
PARSIMONY_DISPATCH(MeansOfSums, means_of_sums)
PARSIMONY_DISPATCH(CenterDistances, center_distances)
}  // namespace parsimony::cpu
#endif
