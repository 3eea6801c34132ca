#include "kernels/soft.h"

#include "kernels/dense.h"

#include <algorithm>

#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const SoftAssign& op) {
  std::vector<std::vector<double>> distances(op.rows, std::vector<double>(op.k));
  double spread = 0;
  for (Index i = 0; i < op.rows; ++i) {
    for (Index k = 0; k < op.k; ++k) {
      for (Index d = 0; d < op.dim; ++d)
        distances[i][k] += std::pow(double{op.x[i * op.dim + d]} - op.centers[k * op.dim + d], 2);
    }
    spread += std::ranges::min(distances[i]) / op.rows;
  }
  const float sharpness = *op.sharpness = sharpness_of(op.temperature, spread);

  std::fill_n(op.counts, op.k, 0);
  double cost = 0;
  for (Index i = 0; i < op.rows; ++i) {
    const std::vector<double>& d = distances[i];
    const Index nearest = std::ranges::min_element(d) - d.begin();
    ++op.counts[nearest];
    const auto odds = [&](Index k) {
      return sharpness > 0 ? std::exp((d[nearest] - d[k]) * sharpness) : k == nearest ? 1 : 0;
    };
    double total = 0;
    for (Index k = 0; k < op.k; ++k) total += odds(k);
    for (Index k = 0; k < op.k; ++k) {
      store(odds(k) / total, op.p[i * op.k + k]);
      cost += odds(k) / total * d[k];
    }
  }
  store(cost, *op.cost);
  run(ColumnSum{op.rows, op.k, op.p, op.weights});
}

void run(const SoftAssignBackward& op) {
  for (Index row = 0; row < Index{op.rows} * op.k; row += op.k) {
    double mean = 0;
    for (Index at = row; at < row + op.k; ++at) mean += double{op.p[at]} * op.dp[at];
    for (Index at = row; at < row + op.k; ++at)
      store(2.0 * *op.sharpness * op.p[at] * (op.dp[at] - mean), op.dp[at]);
  }
}

void run(const SoftUpdate& op) {
  const SoftClusters& c = op.clusters;
  double weighted_gaps = 0;
  for (Index k = 0; k < c.k; ++k) {
    if (op.hits) op.hits[k] += op.counts[k];
    for (Index at = k * c.dim; at < (k + 1) * c.dim; ++at) {
      const double mean = double{c.sums[at]} * c.per_weight(k);
      if (!c.empty(k)) weighted_gaps += c.weights[k] * std::pow(op.before[at] - mean, 2);
      store(c.smoothing.alpha * mean + double{c.kept(k)} * op.before[at], op.after[at]);
    }
  }
  *op.penalty = op.penalty_from(weighted_gaps);
}

void run(const SoftUpdateBackward& op) {
  const SoftClusters& c = op.clusters;
  const double direct = op.last ? op.scale : 0;
  for (Index k = 0; k < c.k; ++k) {
    double offset = 0;
    for (Index at = k * c.dim; at < (k + 1) * c.dim; ++at) {
      const double after = op.after[at];
      const double gradient =
          op.last ? direct * (c.weights[k] * after - c.sums[at]) : op.gradient[at];
      const double of_sum = c.smoothing.alpha * gradient * c.per_weight(k);
      offset += direct * after * after / 2 - of_sum * c.sums[at] * c.per_weight(k);
      store(of_sum - direct * after, op.pull[at]);
      store(c.kept(k) * gradient, op.gradient[at]);
    }
    store(offset, op.offset[k]);
  }
}

}  // namespace parsimony::reference
