// Soft and unrolled k-means; kernels/soft.h has the formulas. A warp takes one row of p, and a
// thread one element of the centres.
#include "kernels/cuda/cluster/scores.cuh"

namespace parsimony::cuda {
namespace {

struct ScoredRow {
  const float* scores;
  int k, norm_column;

  __device__ ScoredRow(const ScoreTable& table, Index row)
      : scores(table.line(static_cast<int>(row))), k(table.k), norm_column(table.norm_column()) {}
  __device__ float distance(int center) const {
    const float sum = scores[center] + scores[norm_column];
    return sum < 0 ? 0 : sum;
  }
  __device__ Least nearest() const {
    Least best{INFINITY, 0};
    for (int center = lane_id(); center < k; center += warp_size)
      best += {distance(center), center};
    return warp_total(best);
  }
};

// Returns this lane's terms of sum p d.
__device__ float assign_softly(const SoftAssign& op, const ScoredRow& row, float* p) {
  const Least nearest = row.nearest();
  const float sharpness = *op.sharpness;
  const auto odds = [&](int k) {
    return sharpness > 0        ? expf((nearest.value - row.distance(k)) * sharpness)
           : k == nearest.index ? 1.0F
                                : 0.0F;
  };
  float total = 0, cost = 0;
  for (int k = lane_id(); k < op.k; k += warp_size) total += p[k] = odds(k);
  total = warp_total(total);
  for (int k = lane_id(); k < op.k; k += warp_size) cost += (p[k] /= total) * row.distance(k);
  if (lane_id() == 0) atomicAdd(op.counts + nearest.index, 1);
  return cost;
}

// One block per centre.
__global__ void __launch_bounds__(usual_threads) update_backward_kernel(SoftUpdateBackward op) {
  const SoftClusters& c = op.clusters;
  const Index k = blockIdx.x;
  const float direct = op.last ? op.scale : 0, per_weight = c.per_weight(k);
  double offset = 0;
  for (Index at = k * c.dim + thread_id(); at < (k + 1) * c.dim; at += usual_threads) {
    const float after = op.after[at];
    const float gradient = op.last ? direct * (c.weights[k] * after - c.sums[at]) : op.gradient[at];
    const float of_sum = c.smoothing.alpha * gradient * per_weight;
    offset += direct * after * after / 2 - of_sum * c.sums[at] * per_weight;
    op.pull[at] = of_sum - direct * after;
    op.gradient[at] = c.kept(k) * gradient;
  }
  offset = block_total(offset);
  if (thread_id() == 0) op.offset[k] = static_cast<float>(offset);
}

}  // namespace

void run(Context& context, const SoftAssign& op) {
  const Scratch<float> scratch(context.workspace(), ScoreTable{op.rows, op.k}.part_size());
  const ScoreTable scores{op.rows, op.k, scratch.data()};
  // A low temperature magnifies every error in a distance, so these are never rounded to TF32.
  store_scores(context, {{op.rows, op.dim}, op.k, op.x, op.centers, nullptr}, scores);

  const Index lanes = Index{op.rows} * warp_size;
  sum_over(
      context, lanes,
      [=] __device__(Index i) {
        const Least nearest = ScoredRow(scores, i / warp_size).nearest();
        return lane_id() == 0 ? nearest.value : 0;
      },
      [=] __device__(double total) {
        *op.sharpness = sharpness_of(op.temperature, total / op.rows);
        for (int k = 0; k < op.k; ++k) op.counts[k] = 0;
      });
  sum_over(
      context, lanes,
      [=] __device__(Index i) {
        return assign_softly(op, ScoredRow(scores, i / warp_size), op.p + i / warp_size * op.k);
      },
      [=] __device__(double cost) { *op.cost = static_cast<float>(cost); });
  run(context, ColumnSum{op.rows, op.k, op.p, op.weights});
}

void run(Context& context, const SoftAssignBackward& op) {
  for_each(context, Index{op.rows} * warp_size, [=] __device__(Index i) {
    const float* p = op.p + i / warp_size * op.k;
    float* dp = op.dp + i / warp_size * op.k;
    float mean = 0;
    for (int k = lane_id(); k < op.k; k += warp_size) mean += p[k] * dp[k];
    mean = warp_total(mean);
    for (int k = lane_id(); k < op.k; k += warp_size)
      dp[k] = 2 * *op.sharpness * p[k] * (dp[k] - mean);
  });
}

void run(Context& context, const SoftUpdate& op) {
  const Divisor by_dim(op.clusters.dim);
  sum_over(
      context, Index{op.clusters.k} * op.clusters.dim,
      [=] __device__(Index at) {
        const SoftClusters& c = op.clusters;
        const auto [k, column] = by_dim.divide(static_cast<int>(at));
        if (column == 0 && op.hits) op.hits[k] += op.counts[k];
        const float before = op.before[at], mean = c.sums[at] * c.per_weight(k);
        op.after[at] = c.smoothing.alpha * mean + c.kept(k) * before;
        return c.empty(k) ? 0 : c.weights[k] * (before - mean) * (before - mean);
      },
      [=] __device__(double weighted_gaps) { *op.penalty = op.penalty_from(weighted_gaps); });
}

void run(Context& context, const SoftUpdateBackward& op) {
  launch(context, update_backward_kernel, {dim3(op.clusters.k)}, op);
}

}  // namespace parsimony::cuda
