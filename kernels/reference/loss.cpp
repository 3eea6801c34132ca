#include "kernels/loss.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const SoftmaxCrossEntropy& op) {
  double loss = 0;
  double correct = 0;
  for (Index i = 0; i < op.rows; ++i) {
    const float* logits = op.logits + i * op.classes;
    float* dlogits = op.dlogits + i * op.classes;
    const int label = op.labels[i];
    std::fill_n(dlogits, op.classes, 0.0F);
    if (label < 0) continue;
    const float* top = std::max_element(logits, logits + op.classes);
    double total = 0;
    for (int c = 0; c < op.classes; ++c) total += std::exp(double{logits[c]} - *top);
    loss += std::log(total) + *top - logits[label];
    correct += top == logits + label ? 1 : 0;
    for (int c = 0; c < op.classes; ++c) {
      const double probability = std::exp(double{logits[c]} - *top) / total;
      store(op.scale * (probability - (c == label ? 1 : 0)), dlogits[c]);
    }
  }
  store(op.scale * loss, *op.loss);
  store(op.scale * correct, *op.accuracy);
}

void run(const SquaredError& op) {
  double squares = 0;
  for (Index i = 0; i < op.count; ++i) {
    const double error = double{op.y[i]} - op.target[i];
    squares += error * error;
    store(op.scale * error, op.dy[i]);
  }
  store(op.scale * squares / 2, *op.loss);
}

void run(const DeCov& op) {
  const Index n = op.rows;
  const Index d = op.columns;
  std::vector<double> mean(d);
  for (Index i = 0; i < n * d; ++i) mean[i % d] += double{op.h[i]} / op.rows;
  const auto centered = [&](Index row, Index column) {
    return op.h[row * d + column] - mean[column];
  };

  std::vector<double> dh(n * d);
  double loss = 0;
  for (Index a = 0; a < d; ++a) {
    for (Index b = 0; b < d; ++b) {
      if (a == b) continue;
      double covariance = 0;
      for (Index i = 0; i < n; ++i) covariance += centered(i, a) * centered(i, b) / op.rows;
      loss += covariance * covariance / 2;
      for (Index i = 0; i < n; ++i)
        dh[i * d + a] += op.weight * 2 * covariance * centered(i, b) / op.rows;
    }
  }
  store(loss, *op.loss);
  store(dh, op.dh, op.write);
}

}  // namespace parsimony::reference
