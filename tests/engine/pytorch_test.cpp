// Three steps of cifarnet against float64 PyTorch. tests/oracle/pytorch_steps.py draws the same
// inputs, and stores a sample of each tensor's change in tests/data.
#include <fmt/format.h>

#include "tests/engine/training.h"

namespace parsimony {
namespace {

// Each tensor in name order is uniform in -0.1..0.1, drawn from its position in that order.
TensorFile uniform_init(const TensorFile& like) {
  TensorFile init;
  for (const auto& [name, tensor] : like.tensors) {
    if (name.starts_with("state.")) continue;
    std::vector<float> values = tensor.floats();
    const Random random{init.tensors.size()};
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(0.2 * random.uniform(i) - 0.1);
    init.tensors[name] = StoredTensor::of(values, tensor.shape);
  }
  return init;
}

void check_case(const std::string& name, TrainingOptions options, bool semi_supervised = false) {
  options.batch = 6;
  options.schedule = {0.1, 0.5, 2};
  options.shuffle = false;
  options.cluster.k = 5;
  options.cluster.lambda = {2};
  const Network network = cifarnet({1, 16, 16, 3}, 4);
  Device cpu(DeviceChoice::cpu), device = test_device();
  const TensorFile init = uniform_init(Training(cpu, network, options).after(1));

  const ImageSet unlabeled = noise_images(device, network.image(), 23, 0, 2);
  Training training(device, network, options, semi_supervised ? &unlabeled : nullptr);
  REQUIRE(initialize_from(training.trainer, init).skipped.empty());
  const TensorFile end = training.after(3),
                   expected = read_safetensors(test_data("pytorch-steps.safetensors"));

  constexpr std::int64_t samples = 24, stride = 7919;
  for (const auto& [tensor, start] : init.tensors) {
    const std::vector<float> before = start.floats(),
                             after = end.tensor(tensor, start.shape).floats();
    std::vector<float> changes;
    for (std::size_t i = 0; i < samples * stride; i += stride)
      changes.push_back(after[i % after.size()] - before[i % after.size()]);
    CAPTURE(name, tensor);
    CHECK(relative_error(changes,
                         expected.tensor(fmt::format("{}/{}", name, tensor), {samples}).floats()) <
          1e-3);
  }
}

const std::map<std::string, ClusterMode> modes = {{"sample", ClusterMode::sample},
                                                  {"spatial", ClusterMode::spatial},
                                                  {"channel", ClusterMode::channel}};

}  // namespace

TEST_CASE("three steps in each mode match PyTorch", "[device][long]") {
  for (const auto& [name, mode] : modes) check_case(name, {.cluster = {.mode = mode}});
}

TEST_CASE("three steps with the other regularisers and the extensions match PyTorch", "[long]") {
  check_case("baselines", {.weight_decay = 0.05F, .decov = 2});
  check_case("shrink", {.cluster = {.mode = ClusterMode::sample, .empty = EmptyRule::shrink}});
  for (const auto& [name, mode] : modes) {
    check_case(name + "-soft", {.cluster = {.mode = mode, .temperature = 0.3F}});
    check_case(name + "-unrolled", {.cluster = {.mode = mode, .unroll = 2}});
    check_case(name + "-soft-unrolled",
               {.cluster = {.mode = mode, .temperature = 0.3F, .unroll = 2}});
    check_case(name + "-semi-supervised", {.cluster = {.mode = mode}}, true);
  }
}

}  // namespace parsimony
