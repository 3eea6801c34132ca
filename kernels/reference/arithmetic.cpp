#include "kernels/arithmetic.h"

#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const Fill& op) { std::fill_n(op.y, op.count, op.value); }

template <class T>
static void compute(const CombineOf<T>& op) {
  for (Index i = 0; i < op.count; ++i)
    store(op.template of<double>(op.a[i], op.b[i % op.period]), op.y[i], op.write);
}
PARSIMONY_REFERENCE(Combine, compute)

template <class T>
static void compute(const ReduceOf<T>& op) {
  const auto [outer, middle, inner] = op.axes;
  std::vector<double> sums(op.axes.reduced_size());
  for (Index i = 0; i < op.axes.size(); ++i)
    sums[i / inner / middle * inner + i % inner] += double{op.scale} * op.x[i];
  store(sums, op.y, op.write);
}
PARSIMONY_REFERENCE(Reduce, compute)

template <class T>
static void compute(const BroadcastOf<T>& op) {
  const auto [outer, middle, inner] = op.axes;
  for (Index i = 0; i < op.axes.size(); ++i)
    store(double{op.scale} * op.x[i / inner / middle * inner + i % inner], op.y[i], op.write);
}
PARSIMONY_REFERENCE(Broadcast, compute)

}  // namespace parsimony::reference
