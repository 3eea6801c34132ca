// The task losses and DeCov.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/loss.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"
#include "kernels/dense.h"
#include "kernels/elementwise.h"
#include "kernels/loss.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// A batch's logits are too few to be worth waking other threads.
void softmax_cross_entropy(Context&, const SoftmaxCrossEntropy& op) {
  double loss = 0;
  int correct = 0;
  for (Index i = 0; i < op.rows; ++i) {
    const float* logits = op.logits + i * op.classes;
    float* dlogits = op.dlogits + i * op.classes;
    const int label = op.labels[i];
    if (label < 0) {
      std::fill_n(dlogits, op.classes, 0.0F);
      continue;
    }
    const float* top = std::max_element(logits, logits + op.classes);
    Vec totals = zeros();
    for_each_vector(op.classes, [&](Index c, auto access) {
      const Vec odds = access.keep(exp(access.load(logits + c) - splat(*top)));
      access.store(odds, dlogits + c);
      totals += odds;
    });
    const float total = sum_of(totals);
    for_each_vector(op.classes, [&](Index c, auto access) {
      access.store(access.load(dlogits + c) * splat(op.scale / total), dlogits + c);
    });
    dlogits[label] -= op.scale;
    loss += std::log(total) + (*top - logits[label]);
    correct += top == logits + label ? 1 : 0;
  }
  *op.loss = op.scale * loss;
  *op.accuracy = op.scale * correct;
}

void squared_error(Context& context, const SquaredError& op) {
  *op.loss = op.scale / 2 * context.parallel_sum(op.count, stream_grain, [&](Range range) {
    return sum_of_squares(range.size(), [&](Index i, auto access) {
      const Vec error =
          access.load(op.y + range.begin + i) - access.load(op.target + range.begin + i);
      access.store(error * splat(op.scale), op.dy + range.begin + i);
      return error;
    });
  });
}

void decov(Context& context, const DeCov& op) {
  const int n = op.rows, d = op.columns;
  const Scratch<float> sums(context, d), centered(context, Index{n} * d),
      scatter(context, Index{d} * d);
  run(context, ColumnSum{n, d, op.h, sums.data()});
  for (Index row = 0; row < Index{n} * d; row += d) {
    for_each_vector(d, [&](Index j, auto access) {
      access.store(
          hn::NegMulAdd(splat(1.0F / n), access.load(&sums[j]), access.load(op.h + row + j)),
          &centered[row + j]);
    });
  }
  // The scatter matrix is n times the covariance.
  run(context, Matmul{.rows = d,
                      .columns = d,
                      .depth = n,
                      .a = centered.data(),
                      .a_transposed = true,
                      .b = centered.data(),
                      .c = scatter.data()});
  double squares = 0;
  for (Index i = 0; i < d; ++i) {
    scatter[i * d + i] = 0;
    squares +=
        sum_of_squares(d, [&](Index j, auto access) { return access.load(&scatter[i * d + j]); });
  }
  *op.loss = squares / (2.0 * n * n);
  run(context, Scale{.count = Index{n} * d,
                     .scale = 2 * op.weight / n / n,
                     .x = centered.data(),
                     .y = centered.data()});
  run(context, Matmul{.rows = n,
                      .columns = d,
                      .depth = d,
                      .a = centered.data(),
                      .b = scatter.data(),
                      .c = op.dh,
                      .write = op.write});
}

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(SoftmaxCrossEntropy, softmax_cross_entropy)
PARSIMONY_DISPATCH(SquaredError, squared_error)
PARSIMONY_DISPATCH(DeCov, decov)
}  // namespace parsimony::cpu
#endif
