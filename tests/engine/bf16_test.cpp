// Models whose activations are bfloat16.
#include "engine/ops/losses.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

const BackendOptions in_bf16{.precision = Precision::bf16};

// Every kind of node, with a residual sum that a convolution's gradient is added to.
Network mixed_network() {
  Network net("mixed", {.h = 8, .w = 8, .c = 1});
  net.conv("conv1", {.filters = 8, .kernel = 3, .pad = 1, .deviation = 0.3F})
      .relu()
      .max_pool(3, 2)
      .lrn();
  const NodeId skip = net.last();
  net.conv("conv2", {.filters = 8, .kernel = 3, .pad = 1, .deviation = 0.1F}).batch_norm("norm");
  net.add(skip).elu().dropout(0.2F).global_average_pool();
  return net.dense("fc", {.units = 10, .deviation = 1});
}

struct SeesFloats : Regularizer {
  SeesFloats() : Regularizer("floats", {{1, 0.01F}}) {}
  Tensor loss_on(Tape& tape, int, const Tensor& y) override {
    CHECK(y.element() == Element::fp32);
    return ops::mean(tape, ops::multiply(tape, y, y));
  }
};

}  // namespace

TEST_CASE("bfloat16 rounds to the nearest, ties to even, and keeps NaN and infinity",
          "[device][bf16]") {
  const std::vector<float> values = {1 + 0x1p-8F,
                                     1 + 0x3p-8F,
                                     -1 - 0x1.1p-8F,
                                     3.4e38F,
                                     INFINITY,
                                     0,
                                     0,
                                     std::bit_cast<float>(0x7FFFFFFF)},
                           expected = {1, 1 + 0x1p-6F, -1 - 0x1p-7F, INFINITY, INFINITY, 0, 0};
  Device device = test_device();
  Tape tape(device);
  std::vector<float> on_device = ops::cast(tape, Tensor(device, {.c = 8}, values), Element::bf16)
                                     .download(),
                     on_host;
  for (const float value : values) on_host.push_back(Bf16(value));
  for (const std::vector<float>& rounded : {on_device, on_host}) {
    CHECK(std::vector(rounded.begin(), rounded.end() - 1) == expected);
    CHECK(std::isnan(rounded.back()));
  }
  CHECK_ERROR(Tensor(device, {}, Element::bf16).data(), "is not float32");
}

TEST_CASE("a step in bfloat16 has nearly float32's gradient, and replays to the bit",
          "[device][bf16]") {
  if (!tests_bf16()) return skip("this card has no bfloat16");
  const ClusterMode mode =
      GENERATE(ClusterMode::sample, ClusterMode::spatial, ClusterMode::channel);
  const auto after = [&](int steps, const BackendOptions& how, bool replay) {
    Device device = test_device(how);
    Training training(device, mixed_network(),
                      {.batch = 16,
                       .decov = 0.01F,
                       .cluster = {.mode = mode, .k = 1, .lambda = {1}},
                       .replay = replay});
    for (int step = 0; step < steps; ++step) training.trainer.step();
    return training.model.gradient().download();
  };
  const double error =
      relative_error(after(1, in_bf16, false), after(1, {.precision = Precision::fp32}, false));
  CHECK(error > 1e-4);
  CHECK(error < 4 * Bf16::spacing);
  CHECK(after(4, in_bf16, true) == after(4, in_bf16, false));
}

TEST_CASE("one's own nodes, observers and regularisers get float32 unless they ask",
          "[device][bf16]") {
  if (!tests_bf16()) return skip("this card has no bfloat16");
  Device device = test_device(in_bf16);
  std::vector<Element> seen;
  const auto look = [&](const Call& call) {
    seen.push_back(call.inputs[0].element());
    return ops::scale(call.tape, call.inputs[0], 2);
  };
  Network net("own", {.c = 8});
  net.dense("first", {.units = 8}).apply({"plain", look}).dense("second", {.units = 8});
  net.apply({.description = "asks", .forward = look, .takes_bf16 = true});
  Model model(device, net);
  model.initialize(0);
  Tape tape(device);
  SeesFloats regularizer;
  Pass pass{.tape = tape,
            .observe = [&](int, const Tensor& y) { seen.push_back(y.element()); },
            .observed = [](int layer) { return layer == 0; },
            .regularizers = {&regularizer}};
  const Tensor y = model.forward(pass, Tensor(device, {.n = 2, .c = 8}, normal_values(16, 1)));
  CHECK(seen == std::vector{Element::fp32, Element::fp32, Element::bf16});
  CHECK(y.element() == Element::fp32);
  tape.backward(ops::sum(tape, y));
  CHECK(model.parameter("first.weight").gradient() != nullptr);
}

}  // namespace parsimony
