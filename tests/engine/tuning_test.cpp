#include "engine/tuning/tuner.h"
#include "tests/cases/cases.h"
#include "tests/engine/training.h"

namespace parsimony {

TEST_CASE("no shipped candidate is dropped, and a plan gives the same bits again",
          "[device][long]") {
  Network network("mixed", {1, 8, 8, 16});
  network.conv("conv1", {.filters = 16, .kernel = 3, .pad = 1}).relu().lrn().max_pool(3, 2);
  network.conv("conv2", {.filters = 16, .kernel = 1}).average_pool(3, 2).dense("fc", {.units = 4});
  const TrainingOptions options{.batch = 4, .cluster = {.mode = ClusterMode::spatial, .k = 3}};
  const std::vector<AnyOperation> step =
      operations_of([&](Device& counter) { Training(counter, network, options).trainer.step(); });
  const BackendOptions how{.precision = test_precisions().back()};
  Device first = test_device(how), second = test_device(how);
  const KernelPlan plan = tune(first, step, {.cache = {}});
  CHECK(plan.size() >= 5);
  for (const PlannedKernel& one : plan) {
    CAPTURE(one.operation, one.shape);
    CHECK(one.dropped.empty());
    CHECK(one.microseconds.size() >= 2);
    CHECK(one.microseconds.at(one.chosen) > 0);
  }
  const auto never = [](int, int) { FAIL("it measured again"); };
  tune(second, step,
       {.known = plan_from_json(plan_to_json(plan)).value(), .cache = {}, .progress = never});
  CHECK(differing_bits(Training(first, network, options).after(3),
                       Training(second, network, options).after(3)) == "");
}

TEST_CASE("a plan is followed only where its choice applies") {
  const auto forward = AnyOperation::of(ConvForward{.shape = {2, 8, 8, 16, 16, 3, 1, 1}});
  const auto chosen = [&](const BackendOptions& options, const char* planned) {
    Device device(DeviceChoice::cpu, options);
    follow(device, {{"ConvForward", "2x8x8x16 to 16, 3x3, pad 1", planned, {}, {}, ""}});
    return chosen_for(device, forward);
  };
  CHECK(chosen({}, "winograd-2") == "winograd-2");
  CHECK(chosen({}, "pointwise") == "winograd-4");
  CHECK(chosen({}, "no such kernel") == "winograd-4");
  CHECK(chosen({.conv = ConvProvider::gemm}, "winograd-2") == "packed");
  CHECK(chosen({.disabled_families = {"winograd", "packed", "direct"}}, "winograd-2") == "direct");
  CHECK(chosen({.disabled = FastPaths().set()}, "") == "winograd-4");
}

TEST_CASE("the rule does not ask about a candidate that it would never choose") {
  int questions = 0;
  const auto slow_to_answer = [&] { return ++questions, Fit::possible; };
  const CandidateList choices{
      "Product", "9x9", {{"cudnn-graph-1", slow_to_answer, false}, {"general", always}}};
  Chooser chooser;
  CHECK(chooser.chosen(choices) == "general");
  CHECK(questions == 0);
  chooser.drop({{"Product general", "it is wrong"}});
  CHECK(chooser.chosen(choices) == "cudnn-graph-1");
  chooser.drop({{"Product general", "it is wrong"}, {"cudnn", "so is this"}});
  CHECK(chooser.chosen(choices) == "cpu");
}

}  // namespace parsimony
