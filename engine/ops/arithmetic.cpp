#include "engine/ops/arithmetic.h"

namespace parsimony::ops {
namespace {

// Adds factor * (the sum of `values` over each repeat of x) to x's gradient.
void pass_on(Tape& tape, const Tensor& x, const float* values, Index count, float factor) {
  if (!x.needs_gradient()) return;
  const auto [dx, write] = x.gradient_target();
  if (count == x.size()) return tape.run(Scale{count, factor, values, dx, write});
  tape.run(Reduce{{1, static_cast<int>(count / x.size()), static_cast<int>(x.size())},
                  factor,
                  values,
                  dx,
                  write});
}

Tensor combined(Tape& tape, Operator op, const char* name, const Tensor& a, const Tensor& b) {
  const Shape& s = a.shape();
  if (const std::array suffixes{s, s.with_batch(1), Shape{.c = s.c}, Shape{}};
      std::ranges::count(suffixes, b.shape()) == 0)
    throw Error("{}: {} is not like {}, or like its last axes", name, to_string(b.shape()),
                to_string(s));
  Tensor y(tape.device(), s);
  tape.run(Combine{op, a.size(), b.size(), a.data(), b.data(), y.data()});
  return y;
}

Tensor add_or_subtract(Tape& tape, Operator op, const char* name, const Tensor& a,
                       const Tensor& b) {
  Tensor y = combined(tape, op, name, a, b);
  tape.record({a, b}, y, [=, &tape](const float* dy) {
    pass_on(tape, a, dy, a.size(), 1);
    pass_on(tape, b, dy, a.size(), op == Operator::add ? 1 : -1);
  });
  return y;
}

Tensor reduced(Tape& tape, const Tensor& x, Axes axes, float factor) {
  Tensor y(tape.device(), {axes.outer, 1, 1, axes.inner});
  tape.run(Reduce{axes, factor, x.data(), y.data()});
  tape.record({x}, y, [=, &tape](const float* dy) {
    const auto [dx, write] = x.gradient_target();
    tape.run(Broadcast{axes, factor, dy, dx, write});
  });
  return y;
}

}  // namespace

Tensor add(Tape& tape, const Tensor& a, const Tensor& b) {
  return add_or_subtract(tape, Operator::add, "add", a, b);
}

Tensor subtract(Tape& tape, const Tensor& a, const Tensor& b) {
  return add_or_subtract(tape, Operator::subtract, "subtract", a, b);
}

Tensor multiply(Tape& tape, const Tensor& a, const Tensor& b) {
  Tensor y = combined(tape, Operator::multiply, "multiply", a, b);
  tape.record({a, b}, y, [=, &tape](const float* dy) {
    if (a.needs_gradient()) {
      const auto [da, write] = a.gradient_target();
      tape.run(Combine{Operator::multiply, a.size(), b.size(), dy, b.data(), da, write});
    }
    if (!b.needs_gradient()) return;
    const Buffer<float> products(tape.device(), a.size());
    tape.run(Combine{Operator::multiply, a.size(), a.size(), dy, a.data(), products.data()});
    pass_on(tape, b, products.data(), a.size(), 1);
  });
  return y;
}

Tensor scale(Tape& tape, const Tensor& x, float factor) {
  Tensor y(tape.device(), x.shape());
  tape.run(Scale{x.size(), factor, x.data(), y.data()});
  tape.record({x}, y, [=, &tape](const float* dy) { pass_on(tape, x, dy, x.size(), factor); });
  return y;
}

Tensor sum(Tape& tape, const Tensor& x) {
  return reduced(tape, x, {1, static_cast<int>(x.size()), 1}, 1);
}

Tensor mean(Tape& tape, const Tensor& x) {
  return reduced(tape, x, {1, static_cast<int>(x.size()), 1}, 1.0F / x.size());
}

Tensor global_average_pool(Tape& tape, const Tensor& x) {
  const auto [n, h, w, c] = x.shape();
  return reduced(tape, x, {n, h * w, c}, 1.0F / h / w);
}

Tensor reshape(Tape& tape, const Tensor& x, Shape shape) {
  Tensor y = x.detached(shape);
  tape.record({x}, y, [=, &tape](const float* dy) { pass_on(tape, x, dy, x.size(), 1); });
  return y;
}

}  // namespace parsimony::ops
