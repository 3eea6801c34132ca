#include "engine/ops/arithmetic.h"

namespace parsimony::ops {
namespace {

// Adds factor * (the sum of `values` over each repeat of x) to x's gradient.
template <class T>
void pass_on(Tape& tape, const Tensor& x, const T* values, Index count, float factor) {
  if (!x.needs_gradient()) return;
  const auto [dx, write] = x.gradient_target<T>();
  if (count == x.size()) return tape.run(ScaleOf<T>{count, factor, values, dx, write});
  const Axes repeats{1, static_cast<int>(count / x.size()), static_cast<int>(x.size())};
  tape.run(ReduceOf<T>{repeats, factor, values, dx, write});
}

template <class T>
void pass_on_products(Tape& tape, const Tensor& a, const Tensor& b, const T* dy) {
  if (a.needs_gradient()) {
    const auto [da, write] = a.gradient_target<T>();
    tape.run(CombineOf<T>{Operator::multiply, a.size(), b.size(), dy, b.values<T>(), da, write});
  }
  if (!b.needs_gradient()) return;
  const Buffer<T> products(tape.device(), a.size());
  tape.run(
      CombineOf<T>{Operator::multiply, a.size(), a.size(), dy, a.values<T>(), products.data()});
  pass_on(tape, b, products.data(), a.size(), 1);
}

template <class T>
Tensor combine_as(Tape& tape, Operator op, const Tensor& a, const Tensor& b) {
  Tensor y(tape.device(), a.shape(), a.element());
  tape.run(CombineOf<T>{op, a.size(), b.size(), a.values<T>(), b.values<T>(), y.values<T>()});
  tape.record<T>({a, b}, y, [=, &tape](const T* dy) {
    if (op == Operator::multiply) return pass_on_products(tape, a, b, dy);
    pass_on(tape, a, dy, a.size(), 1);
    pass_on(tape, b, dy, a.size(), op == Operator::add ? 1 : -1);
  });
  return y;
}

Tensor combine(Tape& tape, Operator op, const char* name, const Tensor& a, const Tensor& b) {
  const Shape& s = a.shape();
  if (const std::array suffixes{s, s.with_batch(1), Shape{.c = s.c}, Shape{}};
      std::ranges::count(suffixes, b.shape()) == 0)
    throw Error("{}: {} is not like {}, or like its last axes", name, to_string(b.shape()),
                to_string(s));
  return PARSIMONY_FOR_TYPE_OF(a, combine_as)(tape, op, a, cast(tape, b, a.element()));
}

template <class T, class To = T>
Tensor scale_as(Tape& tape, const Tensor& x, float factor) {
  Tensor y(tape.device(), x.shape(), element_of<To>);
  tape.run(ScaleOf<T, To>{x.size(), factor, x.values<T>(), y.values<To>()});
  tape.record<To>({x}, y, [=, &tape](const To* dy) {
    const auto [dx, write] = x.gradient_target<T>();
    tape.run(ScaleOf<To, T>{x.size(), factor, dy, dx, write});
  });
  return y;
}

template <class T>
Tensor reduce_as(Tape& tape, const Tensor& x, Axes axes, float factor) {
  Tensor y(tape.device(), {axes.outer, 1, 1, axes.inner}, x.element());
  tape.run(ReduceOf<T>{axes, factor, x.values<T>(), y.values<T>()});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    const auto [dx, write] = x.gradient_target<T>();
    tape.run(BroadcastOf<T>{axes, factor, dy, dx, write});
  });
  return y;
}

Tensor total(Tape& tape, const Tensor& x, float factor) {
  return reduce_as<float>(tape, cast(tape, x, Element::fp32), {1, static_cast<int>(x.size()), 1},
                          factor);
}

template <class T>
Tensor reshape_as(Tape& tape, const Tensor& x, Shape shape) {
  Tensor y = x.detached(shape);
  tape.record<T>({x}, y, [=, &tape](const T* dy) { pass_on(tape, x, dy, x.size(), 1); });
  return y;
}

}  // namespace

Tensor cast(Tape& tape, const Tensor& x, Element element) {
  if (x.element() == element) return x;
  return (element == Element::bf16 ? scale_as<float, Bf16> : scale_as<Bf16, float>)(tape, x, 1);
}

Tensor add(Tape& tape, const Tensor& a, const Tensor& b) {
  return combine(tape, Operator::add, "add", a, b);
}

Tensor subtract(Tape& tape, const Tensor& a, const Tensor& b) {
  return combine(tape, Operator::subtract, "subtract", a, b);
}

Tensor multiply(Tape& tape, const Tensor& a, const Tensor& b) {
  return combine(tape, Operator::multiply, "multiply", a, b);
}

Tensor scale(Tape& tape, const Tensor& x, float factor) {
  return PARSIMONY_FOR_TYPE_OF(x, scale_as)(tape, x, factor);
}

Tensor sum(Tape& tape, const Tensor& x) { return total(tape, x, 1); }
Tensor mean(Tape& tape, const Tensor& x) { return total(tape, x, 1.0F / x.size()); }

Tensor global_average_pool(Tape& tape, const Tensor& x) {
  const auto [n, h, w, c] = x.shape();
  return PARSIMONY_FOR_TYPE_OF(x, reduce_as)(tape, x, {n, h * w, c}, 1.0F / h / w);
}

Tensor reshape(Tape& tape, const Tensor& x, Shape shape) {
  return PARSIMONY_FOR_TYPE_OF(x, reshape_as)(tape, x, shape);
}

}  // namespace parsimony::ops
