// Chapter 2 of docs/course: layer normalisation by hand, by the reference, and by a fast kernel.
#include <fmt/ranges.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/transformer.h"

using namespace parsimony;
using Values = std::vector<float>;

constexpr float tiny = 1e-5F;  // the formula's epsilon

// With weights of 1 and biases of 0.
Values normalized_by_hand(Values values, int width) {
  for (std::size_t at = 0; at < values.size(); at += width) {
    const std::span<float> row(&values[at], width);
    float mean = 0, variance = 0;
    for (const float x : row) mean += x / width;
    for (const float x : row) variance += (x - mean) * (x - mean) / width;
    for (float& x : row) x = (x - mean) / std::sqrt(variance + tiny);
  }
  return values;
}

Tensor normalized(Tape& tape, const Tensor& x) {
  const int width = x.shape().c;
  const Tensor weight(tape.device(), {.c = width}, Values(width, 1));
  const Tensor bias(tape.device(), {.c = width}, Values(width, 0));
  return ops::layer_norm(tape, x, weight, bias, tiny);
}

void show_one_row(Device& device) {
  Tape tape(device);
  const Tensor x(device, {.c = 5}, Values{1, 3, 4, 5, 7});
  x.require_gradient();
  const Tensor y = normalized(tape, x);
  // This loss is the first output, so it gives y the gradient 1, 0, 0, 0, 0.
  const Tensor first(device, {.c = 5}, Values{1, 0, 0, 0, 0});
  tape.backward(ops::sum(tape, ops::multiply(tape, y, first)));
  fmt::print("y  {:6.3f}\n", fmt::join(y.download(), " "));
  fmt::print("dx {:6.3f}\n", fmt::join(x.download_gradient(), " "));
}

void compare_with_reference(Device& device) {
  // Awkward on purpose: the rows lie far from zero, and their width fills no vector evenly.
  const Shape shape{.n = 70, .c = 37};
  Values values(shape.size());
  for (Index i = 0; i < shape.size(); ++i) values[i] = static_cast<float>(500 + Random{}.normal(i));

  const auto result_on = [&](Device& where) {
    Tape tape(where, Tape::Mode::inference);
    return normalized(tape, Tensor(where, shape, values)).download();
  };
  Device reference(open_reference_backend());
  const Values expected = result_on(reference);
  const auto verdict = [&](const Values& actual) {
    // Asked in this way, a NaN is never close.
    const auto close = [](float a, float b) { return std::abs(a - b) < 1e-3F; };
    return std::ranges::equal(actual, expected, close) ? "agrees with" : "DIFFERS from";
  };
  fmt::print("our loop {} the reference\n", verdict(normalized_by_hand(values, shape.c)));
  fmt::print("the {} kernel {} the reference\n", device.backend().kind(),
             verdict(result_on(device)));
}

int main() {
  // The engine would replace a wrong GPU kernel, and here we want to see it.
  Device device(DeviceChoice::automatic, {.checked = false});
  show_one_row(device);
  compare_with_reference(device);
  return 0;
}
