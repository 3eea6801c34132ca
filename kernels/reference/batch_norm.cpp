#include "kernels/batch_norm.h"

#include "kernels/reference/store.h"

namespace parsimony::reference {
namespace {

// Calls visit(element, its channel, x as standardised, the output before the residual and ReLU).
template <class T, class Visit>
void for_each_normalized(const NormalizationOf<T>& of, const Visit& visit) {
  for (int c = 0; c < of.channels; ++c) {
    const ChannelStatistics channel = of.channel(c);
    for (Index i = c; i < of.size(); i += of.channels) {
      const double standard =
          (double{of.x[i]} - channel.mean) / std::sqrt(double{channel.variance} + of.epsilon);
      visit(i, c, standard, of.weight[c] * standard + of.bias[c]);
    }
  }
}

template <class Op>
double passed(const Op& op, Index i, double before_relu) {
  return op.of.relu && !((op.y ? double{op.y[i]} : before_relu) > 0) ? 0 : double{op.dy[i]};
}

}  // namespace

template <class T>
static void compute(const ChannelMomentsOf<T>& op) {
  for (int c = 0; c < op.channels; ++c) {
    double mean = 0, squares = 0;
    for (Index row = 0; row < op.rows; ++row) mean += double{op.x[row * op.channels + c]} / op.rows;
    for (Index row = 0; row < op.rows; ++row)
      squares += std::pow(op.x[row * op.channels + c] - mean, 2);
    op.finish(c, mean, 0, squares);
  }
}
PARSIMONY_REFERENCE(ChannelMoments, compute)

template <class T>
static void compute(const NormalizeOf<T>& op) {
  for_each_normalized(op.of, [&](Index i, int, double, double y) {
    if (op.residual) y += op.residual[i];
    store(op.of.relu && y < 0 ? 0 : y, op.y[i]);
  });
  for (int c = 0; op.of.moments && c < op.of.channels; ++c) op.update_running(c, op.of.channel(c));
}
PARSIMONY_REFERENCE(Normalize, compute)

template <class T>
static void compute(const NormalizeSumsOf<T>& op) {
  std::vector<double> dweight(op.of.channels), dbias(op.of.channels);
  for_each_normalized(op.of, [&](Index i, int c, double standard, double y) {
    dweight[c] += passed(op, i, y) * standard;
    dbias[c] += passed(op, i, y);
  });
  store(dweight, op.dweight);
  store(dbias, op.dbias);
}
PARSIMONY_REFERENCE(NormalizeSums, compute)

template <class T>
static void compute(const NormalizeBackwardOf<T>& op) {
  for_each_normalized(op.of, [&](Index i, int c, double standard, double y) {
    const ChannelStatistics channel = op.of.channel(c);
    const double g = passed(op, i, y),
                 through_moments =
                     op.of.moments ? (op.dbias[c] + standard * op.dweight[c]) / channel.count : 0;
    if (op.dx) store(channel.slope * (g - through_moments), op.dx[i]);
    if (op.dresidual) store(g, op.dresidual[i]);
  });
}
PARSIMONY_REFERENCE(NormalizeBackward, compute)

}  // namespace parsimony::reference
