// A work item is a block of c. It copies b one panel at a time into L1 and runs a's rows past it.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dense.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"
#include "kernels/dense.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int block_depth = 256, tallest_block = 264, widest_block = 128;

// Copies a block of b as consecutive panels, each `steps` x panel_width.
void pack_panels(const Matmul& op, Index depth, int steps, Range columns, float* panels) {
  if (op.b_transposed) {
    for (Index j = columns.begin; j < columns.end; j += panel_width) {
      transpose(std::min<Index>(panel_width, columns.end - j), steps, op.b + j * op.depth + depth,
                op.depth, panels + (j - columns.begin) * steps, panel_width);
    }
    return;
  }
  for (int step = 0; step < steps; ++step) {
    const float* from = op.b + (depth + step) * op.columns + columns.begin;
    for_each_vector(columns.size(), [&](Index j, auto access) {
      store(access.load(from + j),
            panels + (j / panel_width * steps + step) * panel_width + j % panel_width);
    });
  }
}

void multiply_block(const Matmul& op, Product::Left a, Range rows, Range columns, Range depths,
                    float* panels) {
  for (Index depth = depths.begin; depth < depths.end; depth += block_depth) {
    const int steps = std::min<Index>(block_depth, depths.end - depth);
    pack_panels(op, depth, steps, columns, panels);
    for (Index j = columns.begin; j < columns.end; j += panel_width) {
      float* c = op.c + rows.begin * op.columns + j;
      Product::Start start{c, op.columns};
      if (depth == depths.begin && op.write == Write::overwrite)
        start = {op.bias ? op.bias + j : nullptr, 0};
      multiply({.rows = static_cast<int>(rows.size()),
                .columns = static_cast<int>(std::min<Index>(panel_width, columns.end - j)),
                .steps = steps,
                .a = {a.data + rows.begin * a.row + depth * a.step, a.row, a.step},
                .b = {panels + (j - columns.begin) * steps, panel_width},
                .start = start,
                .c = c,
                .c_row = op.columns});
    }
  }
}

// A small c would leave threads idle, so each sums its own share of a long depth.
void multiply_by_depth(Context& context, const Matmul& op) {
  const Index size = Index{op.rows} * op.columns;
  const int parts = context.threads();
  const ThreadScratch sums(context, size), panels(context, block_depth * widest_block);
  const Product::Left a =
      op.a_transposed ? Product::Left{op.a, 1, op.rows} : Product::Left{op.a, op.depth};
  context.parallel_for(parts, [&](Index part, int) {
    Matmul share = op;
    if (part > 0) share.c = sums[part], share.bias = nullptr, share.write = Write::overwrite;
    multiply_block(share, a, {0, op.rows}, {0, op.columns}, split(op.depth, parts, part),
                   panels[part]);
  });
  for (int part = 1; part < parts; ++part) add(sums[part], size, op.c);
}

void matmul(Context& context, const Matmul& op) {
  if (op.a_sums) run(context, ColumnSum{op.depth, op.rows, op.a, op.a_sums, op.write});
  if (op.rows <= tallest_block && op.columns <= widest_block &&
      op.depth >= block_depth * context.threads())
    return multiply_by_depth(context, op);
  const Scratch<float> upright(context, op.a_transposed ? Index{op.rows} * op.depth : 0);
  if (op.a_transposed) {
    context.parallel_ranges(op.rows, 64, [&](Range rows) {
      transpose(op.depth, rows.size(), op.a + rows.begin, op.rows, &upright[rows.begin * op.depth],
                op.depth);
    });
  }
  const Product::Left a{op.a_transposed ? upright.data() : op.a, op.depth};
  const int down = ceil_div(op.rows, tallest_block);
  const int width =
      std::min(widest_block,
               round_up(ceil_div(op.columns, ceil_div(2 * context.threads(), down)), panel_width));
  const int across = ceil_div(op.columns, width);
  const ThreadScratch panels(context, block_depth * width);
  context.parallel_for(Index{across} * down, [&](Index item, int thread) {
    const Index column = item % across * width;
    multiply_block(op, a, split(op.rows, down, item / across),
                   {column, std::min<Index>(column + width, op.columns)}, {0, op.depth},
                   panels[thread]);
  });
}

template <class T>
void column_sum(Context& context, const ColumnSumOf<T>& op) {
  const int parts = std::min(ceil_div(op.rows, 256), 128);
  const Scratch<float> partial(context, Index{parts} * op.columns);
  context.parallel_for(parts, [&](Index part, int) {
    const Range rows = split(op.rows, parts, part);
    float* sums = &partial[part * op.columns];
    std::fill_n(sums, op.columns, 0.0F);
    // Eight rows at a time, so that the running sum does not wait on its own store.
    for (Index first = rows.begin; first < rows.end; first += 8) {
      const Index last = std::min(first + 8, rows.end);
      for_each_vector(op.columns, [&](Index j, auto access) {
        Vec sum = zeros();
        for (Index i = first; i < last; ++i) sum += access.load(op.x + i * op.columns + j);
        access.store(sum + access.load(sums + j), sums + j);
      });
    }
  });
  if (op.write == Write::overwrite) std::fill_n(op.sums, op.columns, 0.0F);
  for (Index part = 0; part < parts; ++part) add(&partial[part * op.columns], op.columns, op.sums);
}

void scale_rows(Context& context, const ScaleRows& op) {
  context.parallel_ranges(op.rows, ceil_div<Index>(stream_grain, op.columns), [&](Range rows) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      const Vec factor = splat(op.scale * op.factors[i]);
      for_each_vector(Range{i * op.columns, (i + 1) * op.columns}, [&](Index at, auto access) {
        access.store(hn::MulAdd(factor, access.load(op.x + at),
                                op.write == Write::accumulate ? access.load(op.y + at) : zeros()),
                     op.y + at);
      });
    }
  });
}

void transpose_matrices(Context& context, const Transpose& op) {
  const Index size = Index{op.rows} * op.columns;
  const ThreadScratch transposed(context, size);
  context.parallel_for(op.count, [&](Index n, int thread) {
    transpose(op.rows, op.columns, op.x + n * size, op.columns, transposed[thread], op.rows);
    (op.write == Write::accumulate ? add<float> : copy<float, float>)(transposed[thread], size,
                                                                      op.y + n * size);
  });
}

PARSIMONY_BOTH_TYPES(ColumnSum, column_sum)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(Matmul, matmul)
PARSIMONY_DISPATCH_TYPED(ColumnSum, column_sum)
PARSIMONY_DISPATCH(ScaleRows, scale_rows)
PARSIMONY_DISPATCH(Transpose, transpose_matrices)
}  // namespace parsimony::cpu
#endif
