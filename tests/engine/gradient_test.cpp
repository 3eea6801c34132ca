// Every derivative on the tape against central differences.
#include <numeric>

#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/losses.h"
#include "engine/ops/transformer.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

constexpr float usual_nudge = 0.01F;

// No two values, and no value and zero, are within two nudges, so no kink is crossed.
std::vector<float> spaced_values(Index count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i)
    values[i] =
        5 * usual_nudge * (Random{seed}.permute(i, count) - std::floor(0.5F * count) + 0.5F);
  return values;
}

using Tensors = std::vector<Tensor>;
// Runs the tape backward, and returns the objective.
using Objective = std::function<double(Tape&, const Tensors&)>;
using Function = std::function<Tensor(Tape&, const Tensors&)>;

// The worst error of the tape's gradients, at a dozen places in each input.
double gradient_error(const std::vector<Shape>& shapes, const Objective& objective,
                      bool spaced = false, float nudge = usual_nudge) {
  Device device = test_device();
  std::vector<std::vector<float>> values(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i)
    values[i] = spaced ? spaced_values(shapes[i].size(), i) : normal_values(shapes[i].size(), i);
  Tensors inputs;
  const auto evaluate = [&] {
    inputs.clear();
    for (std::size_t i = 0; i < shapes.size(); ++i)
      inputs.emplace_back(device, shapes[i], values[i]).require_gradient();
    Tape tape(device);
    return objective(tape, inputs);
  };
  double worst = 0;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    evaluate();
    const std::vector<float> gradient = inputs[i].download_gradient();
    std::vector<float> claimed, measured;
    for (Index probe = 0; probe < std::min<Index>(12, shapes[i].size()); ++probe) {
      const Index at = Random{7}.permute(probe, shapes[i].size());
      const float original = values[i][at];
      values[i][at] = original + nudge;
      const double above = evaluate();
      values[i][at] = original - nudge;
      measured.push_back(static_cast<float>((above - evaluate()) / (2 * nudge)));
      values[i][at] = original;
      claimed.push_back(gradient[at]);
    }
    worst = std::max(worst, relative_error(claimed, measured));
  }
  return worst;
}

// A random weighting of the function's outputs.
Objective weighted(const Function& function) {
  return [=](Tape& tape, const Tensors& inputs) {
    const Tensor y = function(tape, inputs);
    const std::vector<float> weights = normal_values(y.size(), 99), outputs = y.download();
    tape.device().backend().copy(y.gradient_target().data, weights.data(),
                                 weights.size() * sizeof(float));
    tape.backward();
    return std::inner_product(outputs.begin(), outputs.end(), weights.begin(), 0.0);
  };
}

Objective loss(const Function& function, float weight) {
  return [=](Tape& tape, const Tensors& inputs) {
    const Tensor value = function(tape, inputs);
    tape.add(value, weight);
    tape.backward();
    return double{weight} * value.download()[0];
  };
}

constexpr double allowed = 5e-3;

}  // namespace

TEST_CASE("the gradient check notices a wrong derivative", "[device]") {
  const Function doubled_by_stealth = [](Tape& tape, const Tensors& in) {
    Tensor y = ops::activate(tape, in[0], Activation::relu);
    tape.run(Scale{.count = y.size(), .scale = 2, .x = y.data(), .y = y.data()});
    return y;
  };
  CHECK(gradient_error({{.c = 20}}, weighted(doubled_by_stealth), true) > 0.4);
}

TEST_CASE("gradients of a transformer's operations", "[device]") {
  const Shape tokens{2, 1, 5, 6}, channels{.c = 6};
  const auto check = [](const std::vector<Shape>& shapes, const Function& function) {
    CHECK(gradient_error(shapes, weighted(function)) < allowed);
  };
  check({tokens, channels, channels}, [](Tape& tape, const Tensors& in) {
    return ops::layer_norm(tape, in[0], in[1], in[2], 1e-3F);
  });
  check({tokens}, [](Tape& tape, const Tensors& in) { return ops::gelu(tape, in[0]); });
  check({tokens}, [](Tape& tape, const Tensors& in) { return ops::gelu(tape, in[0], true); });
  check({tokens, tokens, tokens},
        [](Tape& tape, const Tensors& in) { return ops::attention(tape, in[0], in[1], in[2], 2); });
  check({tokens},
        [](Tape& tape, const Tensors& in) { return ops::attention(tape, in[0], in[0], in[0], 3); });
  check({tokens, tokens, channels},
        [](Tape& tape, const Tensors& in) { return ops::scaled_sum(tape, in[0], in[1], in[2]); });
  check({tokens, channels}, [](Tape& tape, const Tensors& in) {
    return ops::prepend_tokens(tape, in[1], ops::take_tokens(tape, in[0], 1, {1, 2, 2, 6}));
  });
  check({{1, 1, 10, 2}},
        [](Tape& tape, const Tensors& in) { return ops::resize_positions(tape, in[0], 2, 5); });
}

TEST_CASE("gradients of convolution and dense layers", "[device]") {
  for (const ops::ConvGeometry geometry : {ops::ConvGeometry{1, 1, 1}, {2, 0, 1}, {2, 2, 2}}) {
    const Function conv = [&](Tape& tape, const Tensors& in) {
      return ops::conv(tape, in[0], in[1], in[2], geometry);
    };
    CHECK(gradient_error({{2, 5, 6, 4}, {6, 3, 3, 4 / geometry.groups}, {.n = 6}}, weighted(conv)) <
          allowed);
  }
  const Function dense = [](Tape& tape, const Tensors& in) {
    return ops::dense(tape, in[0], in[1], in[2]);
  };
  CHECK(gradient_error({{3, 2, 2, 3}, {5, 2, 2, 3}, {.n = 5}}, weighted(dense)) < allowed);
}

TEST_CASE("gradients of stages without weights", "[device]") {
  const auto error = [](const Function& function) {
    return gradient_error({{1, 4, 5, 6}}, weighted(function), true);
  };
  for (const Pooling kind : {Pooling::max, Pooling::average}) {
    for (const bool relu : {false, true})
      CHECK(error([&](Tape& tape, const Tensors& in) {
              return ops::pool(tape, in[0], {kind, 3, 2, relu});
            }) < allowed);
  }
  for (const Activation function : {Activation::relu, Activation::elu, Activation::sigmoid})
    CHECK(error([&](Tape& tape, const Tensors& in) {
            return ops::activate(tape, in[0], function);
          }) < allowed);
  CHECK(error([](Tape& tape, const Tensors& in) { return ops::lrn(tape, in[0]); }) < allowed);

  const Objective dropout = [](Tape& tape, const Tensors& inputs) {
    const Buffer<Index> step = Buffer<Index>::zeros(tape.device(), 1);
    return weighted([&](Tape&, const Tensors& in) {
      return ops::dropout(tape, in[0], 0.4F, {{3}, step.data()});
    })(tape, inputs);
  };
  CHECK(gradient_error({{2, 1, 1, 20}}, dropout) < allowed);
}

TEST_CASE("gradients of the losses, added at a weight or read first", "[device]") {
  const Function squared_error = [](Tape& tape, const Tensors& in) {
    return ops::squared_error(
        tape, in[0], Tensor(tape.device(), in[0].shape(), normal_values(in[0].size(), 5)), 0.5F);
  };
  const Function decov = [](Tape& tape, const Tensors& in) { return ops::decov(tape, in[0]); };
  for (const Function& function : {squared_error, decov}) {
    for (const Objective& objective : {loss(function, 1), loss(function, 0.3F), weighted(function)})
      CHECK(gradient_error({{6, 1, 1, 4}}, objective) < allowed);
  }
  const Objective cross_entropy = [](Tape& tape, const Tensors& inputs) {
    const Buffer<int> labels(tape.device(), std::vector{2, -1, 0});
    const Buffer<float> accuracy(tape.device(), 1);
    const Function function = [&](Tape&, const Tensors& in) {
      return ops::cross_entropy(tape, in[0], labels.data(), 0.5F, accuracy.data());
    };
    return loss(function, 0.3F)(tape, inputs);
  };
  CHECK(gradient_error({{3, 1, 1, 5}}, cross_entropy) < allowed);
}

TEST_CASE("gradients of arithmetic", "[device]") {
  const Shape shape{2, 3, 2, 4};
  for (const auto op : {ops::add, ops::subtract, ops::multiply}) {
    for (const Shape second : {shape, shape.with_batch(1), Shape{.c = 4}, Shape{}})
      CHECK(gradient_error({shape, second}, weighted([&](Tape& tape, const Tensors& in) {
                             return op(tape, in[0], in[1]);
                           })) < allowed);
    CHECK(gradient_error({shape}, weighted([&](Tape& tape, const Tensors& in) {
                           return op(tape, ops::scale(tape, in[0], 3), in[0]);
                         })) < allowed);
  }
  for (const auto op : {ops::sum, ops::mean, ops::global_average_pool}) {
    CHECK(gradient_error({shape}, weighted([&](Tape& tape, const Tensors& in) {
                           return op(tape, ops::reshape(tape, in[0], {4, 2, 2, 3}));
                         })) < allowed);
  }
}

TEST_CASE("gradients of batch normalisation, alone and with its add and ReLU", "[device]") {
  const Shape shape{3, 2, 2, 4}, channels{.c = 4};
  for (int form = 0; form < 3; ++form) {
    const Function normalize = [&](Tape& tape, const Tensors& in) {
      const Tensor mean(tape.device(), channels, std::vector<float>(4)),
          variance(tape.device(), channels, std::vector<float>(4, 1));
      Tensor y = ops::batch_norm(tape, in[0], {in[1], in[2], mean, variance},
                                 {form == 2 ? in[3] : Tensor(), form > 0});
      return ops::add(tape, y, in[3]);
    };
    // Normalised values cannot be spaced away from the ReLU's kink, so the nudge is shorter.
    CHECK(gradient_error({shape, channels, channels, shape}, weighted(normalize), false, 0.001F) <
          allowed);
  }
}

TEST_CASE("gradients of a convolution without a bias, a padded pool, and a loss as a tensor",
          "[device]") {
  CHECK(gradient_error({{1, 5, 4, 3}, {4, 3, 3, 3}}, weighted([](Tape& tape, const Tensors& in) {
                         return ops::conv(tape, in[0], in[1], {}, {2, 1});
                       })) < allowed);
  for (const Pooling kind : {Pooling::max, Pooling::average}) {
    CHECK(gradient_error({{1, 4, 5, 6}}, weighted([&](Tape& tape, const Tensors& in) {
                           return ops::pool(tape, in[0], {kind, 3, 2, false, 1, false});
                         }),
                         true) < allowed);
  }
  CHECK(gradient_error({{3, 1, 1, 5}}, weighted([](Tape& tape, const Tensors& in) {
                         return ops::cross_entropy(
                             tape, in[0], Buffer<int>(tape.device(), std::vector{2, -1, 0}).data());
                       })) < allowed);
}

TEST_CASE("a tensor used twice gets both gradients", "[device]") {
  const Function square = [](Tape& tape, const Tensors& in) {
    return ops::dense(tape, ops::activate(tape, in[0], Activation::sigmoid), in[0], in[1]);
  };
  CHECK(gradient_error({{4, 1, 1, 3}, {.n = 4}}, weighted(square)) < allowed);
}

}  // namespace parsimony
