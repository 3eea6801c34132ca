// Networks as graphs: fusion, frozen parameters, and losses as tensors.
#include "engine/network/fusion.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/losses.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

// With `named`, every value has a name, so an observer keeps them all from being fused.
Network tiny_residual(bool named = false) {
  Network net("residual", {.h = 6, .w = 5, .c = 3});
  const auto maybe_name = [&](const char* name) -> Network& {
    return named ? net.named(name) : net;
  };
  const ConvLayer wide{.filters = 8, .kernel = 3, .pad = 1, .deviation = 0.3F, .has_bias = false};
  const NodeId input = net.conv("conv1", wide).batch_norm("bn1").relu().last();
  net.conv("conv2", wide).batch_norm("bn2").add(input);
  maybe_name("sum").relu().named("block").max_pool(3, 2).dense("fc", {.units = 4});
  return net;
}

std::vector<float> gradient_after(const Model& model, int passes, bool observe_all = false) {
  const Shape shape = model.network().image().with_batch(4);
  for (int i = 0; i < passes; ++i) {
    Tape tape(model.device());
    Pass pass{tape};
    if (observe_all) pass.observe = [](int, const Tensor&) {};
    const Tensor y = model(pass, Tensor(model.device(), shape, normal_values(shape.size(), 1)));
    tape.backward(ops::sum(tape, ops::multiply(tape, y, y)));
  }
  return model.gradient().download();
}

}  // namespace

TEST_CASE("fusion saves operations and changes no gradient", "[device]") {
  CHECK(fuse(tiny_residual(), {}, 0, tiny_residual().last().index).size() == 6);
  Device device = test_device();
  Model fused(device, tiny_residual()), apart(device, tiny_residual(true));
  fused.initialize(0);
  apart.initialize(0);
  CHECK(relative_error(gradient_after(fused, 1), gradient_after(apart, 1, true)) < 1e-5);
}

TEST_CASE("gradients add up until they are cleared", "[device]") {
  Device device = test_device();
  Model model(device, tiny_residual());
  model.initialize(0);
  std::vector<float> doubled = gradient_after(model, 1);
  for (float& value : doubled) value *= 2;
  model.clear_gradients();
  CHECK(relative_error(gradient_after(model, 2), doubled) < 1e-5);
}

TEST_CASE("a residual network's replay and resume have the eager bits", "[device]") {
  Device device = test_device({});
  TrainingOptions options{
      .batch = 4,
      .schedule = {.rate = 0.01, .warm_up = 2, .cosine_steps = 9},
      .weight_decay = 0.1F,
      .cluster = clustering_of(tiny_residual(), {{"block", ClusterMode::spatial, 1}},
                               {.k = 3, .reseed_every = 0}),
      .update = GENERATE(Update::nesterov, Update::adamw)};
  Training first(device, tiny_residual(), options), second(device, tiny_residual(), options);
  restore_checkpoint(second.trainer, first.after(1));
  const TensorFile resumed = second.after(4);
  options.replay = false;
  CHECK(differing_bits(resumed, Training(device, tiny_residual(), options).after(5)) == "");
}

TEST_CASE("a frozen parameter stays, and its gradient is not computed", "[device]") {
  Device device = test_device();
  const TrainingOptions options{
      .batch = 4, .weight_decay = 0.1F, .cluster = {.mode = ClusterMode::sample, .k = 2}};
  Training all(device, tiny_residual(), options), some(device, tiny_residual(), options);
  some.model.freeze_through(some.model.network().find_layer("bn1"));
  const TensorFile before = some.after(0);
  const auto launches_of = [&](Training& training) {
    const Index start = device.backend().launches();
    training.trainer.step();
    return device.backend().launches() - start;
  };
  CHECK(launches_of(some) < launches_of(all));
  const TensorFile after = some.after(2);
  for (const auto& [name, tensor] : before.tensors) {
    if (name.starts_with("state.") || name.ends_with("tracked")) continue;
    CAPTURE(name);
    CHECK((tensor.bytes == after.tensors.at(name).bytes) ==
          (name.starts_with("conv1") || name.starts_with("bn1")));
  }
}

TEST_CASE("two clustering losses on one tensor both count, added or combined", "[device]") {
  Device device = test_device();
  const Shape shape{4, 4, 4, 3};
  const auto gradient = [&](const std::vector<float>& lambdas, bool as_tensors) {
    const Tensor y(device, shape, normal_values(shape.size(), 1));
    y.require_gradient();
    std::deque<Clusters> all;
    Tape tape(device);
    Tensor total = ops::sum(tape, ops::pool(tape, y, {Pooling::average, 3, 2}));
    for (const float lambda : lambdas) {
      Clusters& clusters =
          all.emplace_back(device, Rows{16, 3}, shape.n, lambda, ClusterOptions{.k = 2});
      clusters.set_centers(normal_values(6, 2));
      const Tensor penalty = clusters.penalty(tape, y);
      as_tensors ? void(total = ops::add(tape, total, ops::scale(tape, penalty, lambda)))
                 : tape.add(penalty, lambda);
    }
    tape.backward(total);
    return y.download_gradient();
  };
  CHECK(relative_error(gradient({100, 200}, false), gradient({300}, false)) < 1e-5);
  CHECK(relative_error(gradient({100, 200}, true), gradient({300}, false)) < 1e-5);
  CHECK(relative_error(gradient({200}, false), gradient({300}, false)) > 0.1);
}

TEST_CASE("an inference pass gives a loss, and moves no centre", "[device]") {
  Device device = test_device();
  Tape tape(device, Tape::Mode::inference);
  const Tensor logits(device, {.n = 1, .c = 4}, std::vector<float>(4, 2));
  const Buffer<int> labels(device, std::vector{1});
  CHECK(std::abs(ops::cross_entropy(tape, logits, labels.data()).download()[0] - std::log(4)) <
        1e-6);
  Clusters clusters(device, {1, 4}, 1, 3, {.k = 1});
  clusters.set_centers(std::vector<float>(4));
  CHECK(clusters.penalty(tape, logits).download()[0] == 2);
  CHECK(clusters.centers().download() == std::vector<float>(4));
}

TEST_CASE("a trainer takes a loss of one's own", "[device]") {
  Device device = test_device();
  TrainingOptions options{.batch = 4};
  const std::vector<float> usual =
      Training(device, tiny_residual(), options).after(3).tensors.at("fc.weight").floats();
  options.schedule.rate /= 2;
  options.loss = [](Tape& tape, const Tensor& y, const Batch& batch) {
    return ops::scale(tape, ops::cross_entropy(tape, y, batch.labels), 2);
  };
  CHECK(relative_error(
            Training(device, tiny_residual(), options).after(3).tensors.at("fc.weight").floats(),
            usual) < 1e-5);
}

TEST_CASE("a streamed set gives a resident set's bits", "[device]") {
  Device device = test_device();
  const Network network = tiny_network();
  const Index size = network.image().size();
  std::vector<std::uint8_t> pixels(11 * size);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = Random{}.below(i, 256);
  const std::vector labels{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2};
  const auto trained = [&](const ImageSet& images) {
    Model model(device, network);
    model.initialize(0);
    Trainer trainer(model, images, {.batch = 4, .augmentation = {true, 0, 0.5F}});
    for (int i = 0; i < 5; ++i) trainer.step();
    return make_checkpoint(trainer);
  };
  const auto load = [&](std::span<const int> images, std::uint8_t* to) {
    for (const int image : images) to = std::copy_n(&pixels[image * size], size, to);
  };
  CHECK(differing_bits(trained({device, network.image(), pixels, labels, {.bgr = true}}),
                       trained(ImageSet::streamed(device, network.image(), labels, {.bgr = true},
                                                  load))) == "");
}

}  // namespace parsimony
