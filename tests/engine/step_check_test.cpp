// The benchmarks' check of a whole step.
#include "tests/cases/step_check.h"

#include "models/networks.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("a step's check finds a tenth too much in any one bias's gradient") {
  const Network network = resnet20({1, 16, 16, 3}, 4);
  Device device(DeviceChoice::cpu, {.precision = GENERATE(Precision::fp32, Precision::bf16)}),
      oracle(open_reference_backend());
  StepGradients gradients = compare_steps(device, oracle, [&](Device& on) {
    const auto training = std::make_shared<Training>(on, network, TrainingOptions{.batch = 4});
    training->trainer.step();
    return std::shared_ptr<const Model>(training, &training->model);
  });
  REQUIRE(gradients.difference() == "");

  int planted = 0;
  for (StepGradients::OfTensor& tensor : gradients.tensors) {
    if (!tensor.name.ends_with(".bias")) continue;
    const std::vector<float> right = tensor.actual;
    for (float& value : tensor.actual) value *= 1.1F;
    CHECK_THAT(gradients.difference(), Catch::Contains(" of " + tensor.name + " is off"));
    tensor.actual = right;
    ++planted;
  }
  CHECK(planted >= 20);
}

}  // namespace parsimony
