#include "kernels/lrn.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/store.h"

namespace parsimony::reference {
namespace {

template <class Visit>
void for_each_neighbor(const LrnShape& s, Index i, Visit visit) {
  const Index pixel = i - i % s.channels;
  const Index last = std::min(i + s.size / 2, pixel + s.channels - 1);
  for (Index j = std::max(i - s.size / 2, pixel); j <= last; ++j) visit(j);
}

template <class T>
double input(const LrnShape& s, const T* x, Index i) {
  return s.relu && x[i] < 0 ? 0 : float{x[i]};
}

template <class T>
double base(const LrnShape& s, const T* x, Index i) {
  double squares = 0;
  for_each_neighbor(s, i, [&](Index j) { squares += input(s, x, j) * input(s, x, j); });
  return s.k + squares * s.alpha / s.size;
}

}  // namespace

template <class T>
static void compute(const LrnForwardOf<T>& op) {
  const LrnShape& s = op.shape;
  for (Index i = 0; i < Index{s.pixels} * s.channels; ++i)
    store(input(s, op.x, i) * std::pow(base(s, op.x, i), -s.beta), op.y[i]);
}
PARSIMONY_REFERENCE(LrnForward, compute)

template <class T>
static void compute(const LrnBackwardOf<T>& op) {
  const LrnShape& s = op.shape;
  std::vector<double> dx(Index{s.pixels} * s.channels);
  for (Index i = 0; i < std::ssize(dx); ++i) {
    const double b = base(s, op.x, i);
    const double direct = op.dy[i] * std::pow(b, -s.beta);
    dx[i] += direct;
    const double through_base = -s.beta * direct * input(s, op.x, i) / b;
    for_each_neighbor(s, i,
                      [&](Index j) { dx[j] += through_base * 2 * op.x[j] * s.alpha / s.size; });
  }
  for (Index i = 0; i < std::ssize(dx); ++i) store(s.relu && !(op.x[i] > 0) ? 0 : dx[i], op.dx[i]);
}
PARSIMONY_REFERENCE(LrnBackward, compute)

}  // namespace parsimony::reference
