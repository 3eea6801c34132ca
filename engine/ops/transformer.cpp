#include "engine/ops/transformer.h"

#include "engine/ops/arithmetic.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/tokens.h"

namespace parsimony::ops {
namespace {

int rows_in(const Tensor& x) { return static_cast<int>(x.size() / x.shape().c); }
int length_of(const Tensor& x) { return static_cast<int>(x.shape().image_size()); }

// Where a kernel that must write a gradient puts it, whether or not that is wanted.
template <class T = float>
class Sink {
 public:
  Sink(const Tensor& x, Device& device)
      : part_(x, device), unused_(device, part_.data() ? 0 : x.size()) {}
  T* data() const { return part_.data() ? part_.data() : unused_.data(); }
  void add() const { part_.add(); }

 private:
  GradientPartOf<T> part_;
  Buffer<T> unused_;
};

template <class T>
Tensor layer_norm_as(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                     float epsilon) {
  const int rows = rows_in(x), width = x.shape().c;
  const Tensor means(tape.device(), {rows}), inverses(tape.device(), {rows});
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(LayerNormOf<T>{rows, width, epsilon, x.values<T>(), weight.data(), bias.data(),
                          y.values<T>(), means.data(), inverses.data()});
  weight.require_gradient();
  bias.require_gradient();
  tape.record<T>({x, weight, bias}, y, [=, &tape](const T* dy) {
    const Sink<> dweight(weight, tape.device()), dbias(bias, tape.device());
    const auto [dx, write] = x.needs_gradient() ? x.gradient_target<T>() : Tensor::Target<T>{};
    tape.run(LayerNormBackwardOf<T>{rows, width, x.values<T>(), dy, weight.data(), means.data(),
                                    inverses.data(), dx, write, dweight.data(), dbias.data()});
    dweight.add();
    dbias.add();
  });
  return y;
}

template <class T>
Tensor gelu_as(Tape& tape, const Tensor& x, bool by_tanh) {
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(GeluOf<T>{x.size(), x.values<T>(), nullptr, y.values<T>(), by_tanh});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    tape.contribute<T>(x, [&](T* dx) {
      tape.run(GeluOf<T>{x.size(), x.values<T>(), dy, dx, by_tanh});
    });
  });
  return y;
}

template <class T>
Tensor attention_as(Tape& tape, const AttentionShape& s, const Tensor& q, const Tensor& k,
                    const Tensor& v) {
  const Tensor log_sums(tape.device(), {s.batch, 1, s.heads, s.tokens});
  Tensor y(tape.device(), q.shape(), q.element());
  tape.run(
      AttendOf<T>{s, q.values<T>(), k.values<T>(), v.values<T>(), y.values<T>(), log_sums.data()});
  tape.record<T>({q, k, v}, y, [=, &tape](const T* dy) {
    const Sink<T> dq(q, tape.device()), dk(k, tape.device()), dv(v, tape.device());
    tape.run(AttendBackwardOf<T>{s, q.values<T>(), k.values<T>(), v.values<T>(), y.values<T>(), dy,
                                 log_sums.data(), dq.data(), dk.data(), dv.data()});
    for (const Sink<T>* part : {&dq, &dk, &dv}) part->add();
  });
  return y;
}

template <class T>
Tensor scaled_sum_as(Tape& tape, const Tensor& x, const Tensor& branch, const Tensor& scale) {
  const int rows = rows_in(x), width = x.shape().c;
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(
      ScaledSumOf<T>{rows, width, x.values<T>(), branch.values<T>(), scale.data(), y.values<T>()});
  scale.require_gradient();
  tape.record<T>({x, branch, scale}, y, [=, &tape](const T* dy) {
    const Sink<T> dbranch(branch, tape.device());
    const Sink<> dscale(scale, tape.device());
    tape.run(ScaledSumBackwardOf<T>{rows, width, branch.values<T>(), dy, scale.data(),
                                    dbranch.data(), dscale.data()});
    dbranch.add();
    dscale.add();
    if (!x.needs_gradient()) return;
    const auto [dx, write] = x.gradient_target<T>();
    tape.run(ScaleOf<T>{x.size(), 1, dy, dx, write});
  });
  return y;
}

template <class T>
Tensor take_tokens_as(Tape& tape, const Tensor& x, int first, Shape shape) {
  Tensor y(tape.device(), shape, x.element());
  const int skipped = first * shape.c, length = length_of(y), pitch = length_of(x);
  tape.run(CopyRunsOf<T>{shape.n, length, x.values<T>() + skipped, pitch, y.values<T>(), length});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    const auto [dx, write] = x.gradient_target<T>();
    if (write == Write::overwrite) tape.run(CopyRunsOf<T>{shape.n, pitch, nullptr, 0, dx, pitch});
    tape.run(CopyRunsOf<T>{shape.n, length, dy, length, dx + skipped, pitch, Write::accumulate});
  });
  return y;
}

// Adds the runs of `dy` that x was copied to.
template <class T>
void take_back(Tape& tape, const Tensor& x, const T* dy, int runs, int pitch) {
  if (!x.needs_gradient()) return;
  const int length = length_of(x);
  const auto [dx, write] = x.gradient_target<T>();
  if (x.shape().n == runs)
    return tape.run(CopyRunsOf<T>{runs, length, dy, pitch, dx, length, write});
  const Buffer<T> of_each(tape.device(), Index{runs} * length);
  tape.run(CopyRunsOf<T>{runs, length, dy, pitch, of_each.data(), length});
  tape.run(ReduceOf<T>{{1, runs, length}, 1, of_each.data(), dx, write});
}

template <class T>
Tensor prepend_tokens_as(Tape& tape, const Tensor& front, const Tensor& x) {
  const int n = x.shape().n, before = length_of(front), pitch = before + length_of(x);
  Tensor y(tape.device(), {n, 1, pitch / x.shape().c, x.shape().c}, x.element());
  tape.run(CopyRunsOf<T>{n, before, front.values<T>(), front.shape().n == n ? before : 0,
                         y.values<T>(), pitch});
  tape.run(
      CopyRunsOf<T>{n, length_of(x), x.values<T>(), length_of(x), y.values<T>() + before, pitch});
  tape.record<T>({front, x}, y, [=, &tape](const T* dy) {
    take_back(tape, front, dy, n, pitch);
    take_back(tape, x, dy + before, n, pitch);
  });
  return y;
}

void check_per_channel(const char* name, const Tensor& x, const Tensor& values) {
  if (values.size() != x.shape().c)
    throw Error("{}: {} values for {} channels", name, values.size(), x.shape().c);
}

Tensor like(const char* name, Tape& tape, const Tensor& x, const Tensor& other) {
  if (other.shape() != x.shape())
    throw Error("{}: {} is not like {}", name, to_string(other.shape()), to_string(x.shape()));
  return cast(tape, other, x.element());
}

}  // namespace

Tensor layer_norm(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  float epsilon) {
  for (const Tensor& values : {weight, bias}) check_per_channel("layer_norm", x, values);
  return PARSIMONY_FOR_TYPE_OF(x, layer_norm_as)(tape, x, weight, bias, epsilon);
}

Tensor gelu(Tape& tape, const Tensor& x, bool by_tanh) {
  return PARSIMONY_FOR_TYPE_OF(x, gelu_as)(tape, x, by_tanh);
}

Tensor attention(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, int heads) {
  const auto [n, h, w, c] = q.shape();
  if (heads < 1 || c % heads != 0 || c / heads > AttentionShape::largest_head)
    throw Error("attention: {} channels are not {} heads of at most {}", c, heads,
                AttentionShape::largest_head);
  const Tensor keys = like("attention", tape, q, k), values = like("attention", tape, q, v);
  return PARSIMONY_FOR_TYPE_OF(q, attention_as)(tape, {n, h * w, heads, c / heads}, q, keys,
                                                values);
}

Tensor scaled_sum(Tape& tape, const Tensor& x, const Tensor& branch, const Tensor& scale) {
  check_per_channel("scaled_sum", x, scale);
  return PARSIMONY_FOR_TYPE_OF(x, scaled_sum_as)(tape, x, like("scaled_sum", tape, x, branch),
                                                 scale);
}

Tensor take_tokens(Tape& tape, const Tensor& x, int first, Shape shape) {
  const Shape& s = x.shape();
  if (first < 0 || shape.c != s.c || Index{first} * s.c + shape.image_size() > s.image_size())
    throw Error("take_tokens: {} has no {} from token {} on", to_string(s),
                to_string(shape.with_batch(s.n)), first);
  return PARSIMONY_FOR_TYPE_OF(x, take_tokens_as)(tape, x, first, shape.with_batch(s.n));
}

Tensor prepend_tokens(Tape& tape, const Tensor& front, const Tensor& x) {
  if (front.shape().c != x.shape().c || (front.shape().n != 1 && front.shape().n != x.shape().n))
    throw Error("prepend_tokens: {} cannot go before {}", to_string(front.shape()),
                to_string(x.shape()));
  return PARSIMONY_FOR_TYPE_OF(x, prepend_tokens_as)(tape, cast(tape, front, x.element()), x);
}

Tensor resize_positions(Tape& tape, const Tensor& table, int height, int width) {
  const int old_tokens = rows_in(table),
            side = static_cast<int>(std::lround(std::sqrt(old_tokens - 1))),
            channels = table.shape().c;
  if (side < 1 || side * side + 1 != old_tokens)
    throw Error("resize_positions: {} tokens are not one and a square", old_tokens);
  if (height == side && width == side) return table;
  const int tokens = 1 + height * width;
  const Tensor matrix(tape.device(), {.n = tokens, .c = old_tokens});
  Tensor y(tape.device(), {.w = tokens, .c = channels});
  tape.run(ResizingMatrix{side, height, width, matrix.data()});
  tape.run(Matmul{.rows = tokens,
                  .columns = channels,
                  .depth = old_tokens,
                  .a = matrix.data(),
                  .b = table.data(),
                  .c = y.data()});
  tape.record({table}, y, [=, &tape](const float* dy) {
    const auto [dtable, write] = table.gradient_target();
    tape.run(Matmul{.rows = old_tokens,
                    .columns = channels,
                    .depth = tokens,
                    .a = matrix.data(),
                    .a_transposed = true,
                    .b = dy,
                    .c = dtable,
                    .write = write});
  });
  return y;
}

}  // namespace parsimony::ops
