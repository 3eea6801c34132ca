#include "kernels/conv.h"

#include "kernels/dense.h"
#include "kernels/reference/store.h"

namespace parsimony::reference {
namespace {

// Calls term(x, weight, y) with the offsets of every product in the convolution's sum.
template <class Term>
void for_each_term(const ConvShape& s, Term term) {
  for (Index y = 0; y < s.output_size(); ++y) {
    const Index filter = y % s.filters;
    const Index pixel = y / s.filters;
    const Index image = pixel / s.out_width() / s.out_height();
    const Index top = pixel / s.out_width() % s.out_height() * s.stride - s.pad;
    const Index left = pixel % s.out_width() * s.stride - s.pad;
    const int channels = s.group_channels();
    const Index first_channel = filter / s.group_filters() * channels;
    for (int cell = 0; cell < s.kernel * s.kernel; ++cell) {
      const Index row = top + cell / s.kernel;
      const Index column = left + cell % s.kernel;
      if (row < 0 || row >= s.height || column < 0 || column >= s.width) continue;
      const Index x = ((image * s.height + row) * s.width + column) * s.channels + first_channel;
      const Index weight = (filter * s.kernel * s.kernel + cell) * channels;
      for (int c = 0; c < channels; ++c) term(x + c, weight + c, y);
    }
  }
}

}  // namespace

template <class T>
static void compute(const ConvForwardOf<T>& op) {
  std::vector<double> sums(op.shape.output_size());
  for (std::size_t y = 0; op.bias && y < sums.size(); ++y) sums[y] = op.bias[y % op.shape.filters];
  for_each_term(op.shape,
                [&](Index x, Index w, Index y) { sums[y] += double{op.x[x]} * T(op.weight[w]); });
  store(sums, op.y);
}
PARSIMONY_REFERENCE(ConvForward, compute)

template <class T>
static void compute(const ConvInputGradientOf<T>& op) {
  std::vector<double> sums(op.shape.input_size());
  for_each_term(op.shape,
                [&](Index x, Index w, Index y) { sums[x] += double{op.dy[y]} * T(op.weight[w]); });
  store(sums, op.dx, op.write);
}
PARSIMONY_REFERENCE(ConvInputGradient, compute)

template <class T>
static void compute(const ConvWeightGradientOf<T>& op) {
  const ConvShape& s = op.shape;
  std::vector<double> sums(s.weight_size());
  for_each_term(s, [&](Index x, Index w, Index y) { sums[w] += double{op.dy[y]} * op.x[x]; });
  store(sums, op.dweight);
  if (op.dbias) run(ColumnSumOf<T>{s.output_pixels(), s.filters, op.dy, op.dbias});
}
PARSIMONY_REFERENCE(ConvWeightGradient, compute)

}  // namespace parsimony::reference
