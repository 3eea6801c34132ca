// The stages after the assignment: centre sums with smoothing, and the penalty with its gradient.
// Both only stream memory. Interleaved rows are transposed in small blocks that stay in L1.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cluster.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int block_rows = 32, block_columns = 64;

// Calls body(row, rows, column, columns) on the blocks of one group of interleaved rows.
template <class Body>
HWY_INLINE void for_each_block(const Rows& rows, Index group, const Body& body) {
  for (Index column = 0; column < rows.dim; column += block_columns) {
    for (int row = 0; row < rows.interleave; row += block_rows) {
      body(group * rows.interleave + row, std::min(block_rows, rows.interleave - row), column,
           std::min<Index>(block_columns, rows.dim - column));
    }
  }
}

// sums[k, :] = the sum of cluster k's rows in a range of groups. Only clusters that have members
// are touched, which is a handful when clusters have collapsed.
template <class T>
void sum_rows(const UpdateCentersOf<T>& op, Range groups, float* sums) {
  const Rows rows = op.rows;
  const Index pitch = rows.dim;
  for (Index k = 0; k < op.k; ++k) {
    if (op.counts[k] > 0) std::fill_n(sums + k * pitch, rows.dim, 0.0F);
  }
  for (Index group = groups.begin; group < groups.end; ++group) {
    if (rows.interleave == 1) {
      add(op.x + group * pitch, rows.dim, sums + op.labels[group] * pitch);
      continue;
    }
    for_each_block(rows, group, [&](int row, int height, int column, int width) {
      HWY_ALIGN float block[block_rows * block_columns];
      transpose(width, height, op.x + rows.offset(row, column), rows.interleave, block,
                block_columns);
      for (int i = 0; i < height; ++i)
        add(block + i * block_columns, width, sums + op.labels[row + i] * pitch + column);
    });
  }
}

// A running sum of equal values rounds the same way each time, so their mean drifts from them.
// Where a mean is within that drift of the first member, its columns are summed again in double.
template <class T>
class ExactMeans {
 public:
  ExactMeans(const UpdateCentersOf<T>& op, int k) : op_(op), k_(k), members_(op.counts[k]) {
    if (members_ > 2)
      first_ = static_cast<int>(std::find(op.labels, op.labels + op.rows.count, k) - op.labels);
  }

  bool needed(Range columns, const float* sums) const {
    const float drift = 0x1p-23F * static_cast<float>(std::min(members_, 8192));
    for (Index d = 0; members_ > 2 && d < columns.size(); ++d) {
      const float value = op_.x[op_.rows.offset(first_, columns.begin + d)];
      if (!(std::abs(sums[d] / members_ - value) <= drift * std::abs(value))) return false;
    }
    return members_ > 2;
  }

  void smooth(Range columns, float* center) const {
    constexpr Index width = 256;
    const double alpha = op_.smoothing.alpha;
    for (Index begin = 0; begin < columns.size(); begin += width) {
      const Index count = std::min(width, columns.size() - begin);
      double sums[width] = {};
      for (int i = first_; i < op_.rows.count; ++i) {
        const T* x = op_.x + op_.rows.offset(i, columns.begin + begin);
        for (Index d = 0; op_.labels[i] == k_ && d < count; ++d)
          sums[d] += x[d * op_.rows.interleave];
      }
      for (Index d = 0; d < count; ++d)
        center[begin + d] =
            static_cast<float>(alpha * sums[d] / members_ + (1 - alpha) * center[begin + d]);
    }
  }

 private:
  const UpdateCentersOf<T>& op_;
  int k_, members_, first_ = 0;
};

// Smooths a range of centre k's columns, from `parts` sums that lie `part_stride` apart.
template <class T>
void smooth(const UpdateCentersOf<T>& op, Index k, Range columns, float* sums, int parts,
            Index part_stride) {
  const int members = op.counts[k];
  if (!op.smoothing.moves(members)) return;
  for (int part = 1; members > 0 && part < parts; ++part)
    add(sums + part * part_stride, columns.size(), sums);
  float* center = op.centers + k * op.rows.dim + columns.begin;
  if (const ExactMeans<T> exact(op, k); exact.needed(columns, sums))
    return exact.smooth(columns, center);
  const Vec of_sum = splat(op.smoothing.of_sum(members)), of_old = splat(1 - op.smoothing.alpha);
  for_each_vector(columns.size(), [&](Index d, auto access) {
    const Vec sum = members > 0 ? access.load(sums + d) : zeros();
    access.store(hn::MulAdd(of_sum, sum, of_old * access.load(center + d)), center + d);
  });
}

template <class T>
void update_centers(Context& context, const UpdateCentersOf<T>& op) {
  const Rows& rows = op.rows;
  std::fill_n(op.counts, op.k, 0);
  for (int i = 0; i < rows.count; ++i) ++op.counts[op.labels[i]];
  for (int k = 0; k < op.k; ++k) op.hits[k] += op.counts[k];

  // With few rows a work item owns a slab of columns, and one cluster's sum at a time stays in L1.
  if (rows.count <= 512 && rows.interleave == 1) {
    constexpr Index slab = 4096;
    context.parallel_ranges(
        rows.dim, std::min(slab, std::max<Index>(1024, ceil_div(rows.dim, context.threads()))),
        [&](Range columns) {
          HWY_ALIGN float sum[slab];
          for (Index k = 0; k < op.k; ++k) {
            for (int i = 0, found = 0; found < op.counts[k]; ++i) {
              if (op.labels[i] == k)
                (found++ == 0 ? copy<T, float> : add<T>)(op.x + rows.offset(i, columns.begin),
                                                         columns.size(), sum);
            }
            smooth(op, k, columns, sum, 1, 0);
          }
        });
    return;
  }
  // Parts of at most 8192 rows also bound the rounding error of a running sum.
  const int parts = round_up(ceil_div(rows.count, 8192), context.threads());
  const Index part_size = Index{op.k} * rows.dim;
  const Scratch<float> sums(context, parts * part_size);
  context.parallel_for(parts, [&](Index part, int) {
    sum_rows(op, split(rows.groups(), parts, part), &sums[part * part_size]);
  });
  context.parallel_for(op.k, [&](Index k, int) {
    smooth(op, k, {0, rows.dim}, &sums[k * rows.dim], parts, part_size);
  });
}

template <Write Mode, class T, class To>
HWY_INLINE Vec pull(const T* x, const float* center, Index count, Vec scale, To* dx) {
  Vec squares = zeros();
  for_each_vector(count, [&](Index d, auto access) {
    const Vec difference = access.load(x + d) - access.load(center + d);
    squares = hn::MulAdd(difference, difference, squares);
    access.store(
        hn::MulAdd(scale, difference, Mode == Write::accumulate ? access.load(dx + d) : zeros()),
        dx + d);
  });
  return squares;
}

template <Write Mode, class T, class To>
double pull_range(const ClusterPenaltyOf<T>& op, Range groups, To* dx) {
  const Index first = groups.begin * op.rows.group_size();
  const Rows rows = op.rows;
  const Vec scale = splat(op.scale);
  const auto center_of = [&](Index row) { return op.centers + Index{op.labels[row]} * rows.dim; };
  Vec squares = zeros();
  for (Index group = groups.begin; group < groups.end; ++group) {
    if (rows.interleave == 1) {
      for (Index column = 0; column < rows.dim; column += 2048) {  // short sums round less
        const Index at = group * rows.dim + column;
        squares += pull<Mode>(op.x + at, center_of(group) + column,
                              std::min<Index>(2048, rows.dim - column), scale, dx + (at - first));
      }
      continue;
    }
    for_each_block(rows, group, [&](int row, int height, int column, int width) {
      HWY_ALIGN float block[block_columns * block_rows];
      transpose(
          height, width, [&](int i) { return center_of(row + i) + column; }, block, block_rows);
      Vec of_block = zeros();
      for (Index d = 0, at = rows.offset(row, column); d < width; ++d, at += rows.interleave) {
        of_block += pull<Mode>(op.x + at, block + d * block_rows, height, scale, dx + (at - first));
      }
      squares += of_block;
    });
  }
  return sum_of(squares) / (2.0 * rows.size());
}

template <class T, class To>
double pull_into(const ClusterPenaltyOf<T>& op, Range groups, To* dx) {
  return op.write == Write::accumulate ? pull_range<Write::accumulate>(op, groups, dx)
                                       : pull_range<Write::overwrite>(op, groups, dx);
}

template <class T>
void cluster_penalty(Context& context, const ClusterPenaltyOf<T>& op) {
  *op.penalty = context.parallel_sum(
      op.rows.groups(), ceil_div(stream_grain, op.rows.group_size()), [&](Range groups) {
        return pull_into(op, groups, op.dx + groups.begin * op.rows.group_size());
      });
}

PARSIMONY_BOTH_TYPES(UpdateCenters, update_centers)
PARSIMONY_BOTH_TYPES(ClusterPenalty, cluster_penalty)

}  // namespace

double pull_groups(const ClusterPenalty& op, Range groups, float* dx) {
  return pull_into(op, groups, dx);
}
double pull_groups(const ClusterPenaltyOf<Bf16>& op, Range groups, float* dx) {
  return pull_into(op, groups, dx);
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(UpdateCenters, update_centers)
PARSIMONY_DISPATCH_TYPED(ClusterPenalty, cluster_penalty)

PARSIMONY_RUN_TYPED(ClusterLoss, run_stages)
}  // namespace parsimony::cpu
#endif
