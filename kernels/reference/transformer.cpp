#include <numbers>

#include "kernels/reference/store.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/tokens.h"

namespace parsimony::reference {

template <class T>
static double dot_product(const T* a, const T* b, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += double{a[i]} * b[i];
  return sum;
}

// Calls visit(the query's number, its offset, each key's offset, each key's score).
template <class Op, class Visit>
static void for_each_query(const Op& op, const Visit& visit) {
  const AttentionShape& s = op.shape;
  std::vector<Index> keys(s.tokens);
  std::vector<double> scores(s.tokens);
  for (Index query = 0; query < s.queries(); ++query) {
    const Index first = s.start(query / s.tokens), at = first + query % s.tokens * s.width();
    for (Index j = 0; j < s.tokens; ++j) {
      keys[j] = first + j * s.width();
      scores[j] = dot_product(op.q + at, op.k + keys[j], s.head_size) / std::sqrt(s.head_size);
    }
    visit(query, at, keys, scores);
  }
}

template <class T>
static void compute(const AttendOf<T>& op) {
  std::vector<double> y(op.shape.size());
  for_each_query(op, [&](Index query, Index at, const auto& keys, const auto& scores) {
    const double largest = std::ranges::max(scores);
    double sum = 0;
    for (const double score : scores) sum += std::exp(score - largest);
    store(largest + std::log(sum), op.log_sums[query]);
    for (std::size_t j = 0; j < keys.size(); ++j) {
      const double p = std::exp(scores[j] - largest) / sum;
      for (int d = 0; d < op.shape.head_size; ++d) y[at + d] += p * op.v[keys[j] + d];
    }
  });
  store(y, op.y);
}
PARSIMONY_REFERENCE(Attend, compute)

void run(const AttendOnce& op) {
  const AttentionShape& s = op.shape;
  const Index width = s.width();
  std::vector<float> q(s.size()), y(s.size()), log_sums(s.queries());
  for (Index n = 0; n < s.batch; ++n)
    std::copy_n(op.q + n * width, width, &q[n * s.tokens * width]);
  run(Attend{s, q.data(), op.k, op.v, y.data(), log_sums.data()});
  for (Index n = 0; n < s.batch; ++n)
    std::copy_n(&y[n * s.tokens * width], width, op.y + n * width);
}

template <class T>
static void compute(const AttendBackwardOf<T>& op) {
  const int size = op.shape.head_size;
  std::vector<double> dq(op.shape.size()), dk = dq, dv = dq;
  for_each_query(op, [&](Index query, Index at, const auto& keys, const auto& scores) {
    const double mean = dot_product(op.dy + at, op.y + at, size);
    for (std::size_t j = 0; j < keys.size(); ++j) {
      const double p = std::exp(scores[j] - op.log_sums[query]),
                   ds =
                       p * (dot_product(op.dy + at, op.v + keys[j], size) - mean) / std::sqrt(size);
      for (int d = 0; d < size; ++d) {
        dq[at + d] += ds * op.k[keys[j] + d];
        dk[keys[j] + d] += ds * op.q[at + d];
        dv[keys[j] + d] += p * op.dy[at + d];
      }
    }
  });
  store(dq, op.dq);
  store(dk, op.dk);
  store(dv, op.dv);
}
PARSIMONY_REFERENCE(AttendBackward, compute)

template <class T>
static void compute(const LayerNormOf<T>& op) {
  for (Index row = 0; row < op.rows; ++row) {
    const T* const x = op.x + row * op.width;
    double mean = 0, variance = 0;
    for (int c = 0; c < op.width; ++c) mean += double{x[c]} / op.width;
    for (int c = 0; c < op.width; ++c) variance += std::pow(x[c] - mean, 2) / op.width;
    const double inverse = 1 / std::sqrt(variance + op.epsilon);
    store(mean, op.means[row]);
    store(inverse, op.inverse_deviations[row]);
    for (int c = 0; c < op.width; ++c)
      store(op.weight[c] * (x[c] - mean) * inverse + op.bias[c], op.y[row * op.width + c]);
  }
}
PARSIMONY_REFERENCE(LayerNorm, compute)

template <class T>
static void compute(const LayerNormBackwardOf<T>& op) {
  std::vector<double> dweight(op.width), dbias(op.width), z(op.width), g(op.width);
  for (Index row = 0; row < op.rows; ++row) {
    const Index at = row * op.width;
    double mean = 0, along = 0;
    for (int c = 0; c < op.width; ++c) {
      z[c] = (double{op.x[at + c]} - op.means[row]) * op.inverse_deviations[row];
      g[c] = double{op.weight[c]} * op.dy[at + c];
      mean += g[c] / op.width;
      along += g[c] * z[c] / op.width;
      dweight[c] += z[c] * op.dy[at + c];
      dbias[c] += op.dy[at + c];
    }
    for (int c = 0; op.dx && c < op.width; ++c)
      store((g[c] - mean - z[c] * along) * op.inverse_deviations[row], op.dx[at + c], op.write);
  }
  store(dweight, op.dweight);
  store(dbias, op.dbias);
}
PARSIMONY_REFERENCE(LayerNormBackward, compute)

template <class T>
static void compute(const GeluOf<T>& op) {
  for (Index i = 0; i < op.count; ++i) {
    const double x = op.x[i],
                 below = op.by_tanh ? TanhGelu::below(x) : std::erfc(-x / std::numbers::sqrt2) / 2,
                 density = op.by_tanh ? TanhGelu::density(x)
                                      : std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    store(op.dy ? op.dy[i] * (below + x * density) : x * below, op.y[i]);
  }
}
PARSIMONY_REFERENCE(Gelu, compute)

template <class T>
static void compute(const ScaledSumOf<T>& op) {
  for (Index i = 0; i < Index{op.rows} * op.width; ++i)
    store(op.x[i] + double{op.scale[i % op.width]} * op.branch[i], op.y[i]);
}
PARSIMONY_REFERENCE(ScaledSum, compute)

template <class T>
static void compute(const ScaledSumBackwardOf<T>& op) {
  std::vector<double> dscale(op.width);
  for (Index i = 0; i < Index{op.rows} * op.width; ++i) {
    dscale[i % op.width] += double{op.branch[i]} * op.dy[i];
    store(double{op.scale[i % op.width]} * op.dy[i], op.dbranch[i]);
  }
  store(dscale, op.dscale);
}
PARSIMONY_REFERENCE(ScaledSumBackward, compute)

template <class T>
static void compute(const CopyRunsOf<T>& op) {
  for (Index run = 0; run < op.runs; ++run) {
    for (int i = 0; i < op.length; ++i)
      store(op.x ? double{op.x[run * op.x_pitch + i]} : 0, op.y[run * op.y_pitch + i], op.write);
  }
}
PARSIMONY_REFERENCE(CopyRuns, compute)

void run(const ResizingMatrix& op) {
  for (int i = 0; i < op.size(); ++i) op.matrix[i] = op.at(i);
}

}  // namespace parsimony::reference
