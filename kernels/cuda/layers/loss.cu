// The task's losses and DeCov, each with its gradient. See kernels/loss.h for the formulas.
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

// A warp takes a row. Lane 0 returns its loss, and 1 if the first maximum is the label.
__device__ inline Pair cross_entropy_of_row(const SoftmaxCrossEntropy& op, Index row) {
  const float* logits = op.logits + row * op.classes;
  const int label = op.labels[row];
  Least negated = Least::none();
  for (int c = lane_id(); c < op.classes; c += warp_size) negated += {-logits[c], c};
  negated = warp_total(negated);

  float total = 0;
  for (int c = lane_id(); c < op.classes; c += warp_size) total += expf(logits[c] + negated.value);
  total = warp_total(total);
  for (int c = lane_id(); c < op.classes; c += warp_size) {
    const float error = expf(logits[c] + negated.value) / total - (c == label ? 1.0F : 0.0F);
    op.dlogits[row * op.classes + c] = label < 0 ? 0 : op.scale * error;
  }
  if (label < 0 || lane_id() > 0) return {};
  return {logf(total) - (logits[label] + negated.value), negated.index == label ? 1.0 : 0.0};
}

void run(Context& context, const SoftmaxCrossEntropy& op) {
  sum_over<Pair>(
      context, Index{op.rows} * warp_size,
      [=] __device__(Index i) { return cross_entropy_of_row(op, i / warp_size); },
      [=] __device__(Pair total) {
        *op.loss = static_cast<float>(op.scale * total.first);
        *op.accuracy = static_cast<float>(op.scale * total.second);
      });
}

void run(Context& context, const SquaredError& op) {
  sum_over(
      context, op.count,
      [=] __device__(Index i) {
        const float error = op.y[i] - op.target[i];
        op.dy[i] = op.scale * error;
        return error * error;
      },
      [=] __device__(double squares) { *op.loss = static_cast<float>(op.scale * squares / 2); });
}

void run(Context& context, const DeCov& op) {
  const int n = op.rows, d = op.columns;
  const Scratch<float> scratch(context.workspace(), Index{n + d + 1} * d);
  float *const centered = scratch.data(), *const covariance = centered + Index{n} * d,
               *const sums = covariance + Index{d} * d;
  const float per_row = 1.0F / static_cast<float>(n);

  run(context, ColumnSum{n, d, op.h, sums});
  for_each(context, Index{n} * d,
           [=] __device__(Index i) { centered[i] = op.h[i] - per_row * sums[i % d]; });
  run(context, Matmul{.rows = d,
                      .columns = d,
                      .depth = n,
                      .a = centered,
                      .a_transposed = true,
                      .b = centered,
                      .c = covariance});
  sum_over(
      context, Index{d} * d,
      [=] __device__(Index i) {
        const float entry = i % (d + 1) == 0 ? 0 : per_row * covariance[i];
        covariance[i] = 2 * op.weight * per_row * entry;
        return entry * entry;
      },
      [=] __device__(double squares) { *op.loss = static_cast<float>(squares / 2); });
  run(context, Matmul{.rows = n,
                      .columns = d,
                      .depth = d,
                      .a = centered,
                      .b = covariance,
                      .c = op.dh,
                      .write = op.write});
}

}  // namespace parsimony::cuda
