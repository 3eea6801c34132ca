#include "kernels/elementwise.h"

#include "kernels/reference/store.h"

namespace parsimony::reference {
namespace {

double activate(Activation function, double x) {
  if (function == Activation::sigmoid) return 1 / (1 + std::exp(-x));
  if (x < 0) return function == Activation::elu ? std::expm1(x) : 0;
  return x;
}

double slope(Activation function, double y) {
  if (function == Activation::sigmoid) return y * (1 - y);
  if (y > 0) return 1;
  return function == Activation::elu ? y + 1 : 0;
}

}  // namespace

template <class T>
static void compute(const ActivateOf<T>& op) {
  for (Index i = 0; i < op.count; ++i) store(activate(op.function, op.x[i]), op.y[i]);
}
PARSIMONY_REFERENCE(Activate, compute)

template <class T>
static void compute(const ActivateBackwardOf<T>& op) {
  for (Index i = 0; i < op.count; ++i) store(op.dy[i] * slope(op.function, op.y[i]), op.dx[i]);
}
PARSIMONY_REFERENCE(ActivateBackward, compute)

template <class T>
static void compute(const DropoutOf<T>& op) {
  const Random at_step = op.random.fork(*op.step);
  for (Index i = 0; i < op.count; ++i) store(op.x[i] * op.factor(at_step, i), op.y[i]);
}
PARSIMONY_REFERENCE(Dropout, compute)

template <class T, class To>
static void compute(const ScaleOf<T, To>& op) {
  for (Index i = 0; i < op.count; ++i) store(double{op.scale} * op.x[i], op.y[i], op.write);
}
PARSIMONY_REFERENCE(Scale, compute)
void run(const Widen& op) { compute(op); }
void run(const Narrow& op) { compute(op); }

}  // namespace parsimony::reference
