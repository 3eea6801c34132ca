// A regulariser and a loop of one's own, and what a recorded step or a restored run may assume.
#include "engine/ops/losses.h"
#include "engine/tuning/tuner.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

// Pulls a layer's outputs towards those of the step before.
class Steadiness : public Regularizer {
 public:
  Steadiness(const Model& model, float weight)
      : Regularizer("steady", {{2, weight}}),
        last_(remember("last", Tensor(model.device(), {.n = 5, .c = 10}, std::vector<float>(50)))) {
  }

  Tensor loss_on(Tape& tape, int, const Tensor& y) override {
    const Tensor change = ops::subtract(tape, y, last_);
    tape.run(Scale{.count = y.size(), .x = y.data(), .y = last_.data()});
    return ops::mean(tape, ops::multiply(tape, change, change));
  }

 private:
  Tensor last_;
};

TrainingOptions steadied(float weight) {
  return {.batch = 5, .regularizers = {[=](const Model& model, const TrainingState&) {
                        return std::make_unique<Steadiness>(model, weight);
                      }}};
}

// Trains twice, replayed and as written, with the same change after three steps.
std::string replay_differs_after(const std::function<void(Training&)>& change,
                                 TrainingOptions options = {.batch = 5}) {
  std::vector<TensorFile> ends;
  for (const bool replay : {true, false}) {
    options.replay = replay;
    Device device = test_device();
    Training training(device, tiny_network(), options);
    training.after(3);
    change(training);
    ends.push_back(training.after(4));
  }
  return differing_bits(ends[0], ends[1]);
}

struct OwnLoop {
  Model model;
  ImageSet images;
  TrainingState state = TrainingState::of(model);
  BatchSource batches{images, state, {.size = 5}};
  std::optional<ClusterRegularizer> clustering;
  std::optional<Optimizer> optimizer;

  explicit OwnLoop(Device& device)
      : model(device, tiny_network()),
        images(noise_images(device, model.network().image(), 23, 4)) {
    model.initialize(0);
  }

  void make_parts() {
    clustering.emplace(model, state, 5, ClusterOptions{.mode = ClusterMode::spatial, .k = 3});
    optimizer.emplace(model, state, OptimizerOptions{.update = Update::adamw, .schedule = {0.001}});
  }
  void differentiate() {
    Tape tape(model.device());
    Pass pass{.tape = tape, .regularizers = {&*clustering}};
    const Batch batch = batches.next();
    tape.backward(ops::cross_entropy(tape, model(pass, batch.x), batch.labels));
  }
  // The optimiser runs outside the recorded step, after every `together` of them.
  TensorFile after(int steps, int together = 1, bool replay = true) {
    ReplayedStep step(model, state, [&] { differentiate(); });
    for (int i = 1; i <= steps; ++i) {
      step(!replay || clustering->reseeds());
      if (i % together == 0) optimizer->step();
    }
    return make_checkpoint(model, state, Regularizers{&*clustering});
  }
};

}  // namespace

TEST_CASE("a regulariser of one's own trains, is measured, and resumes to the bit", "[device]") {
  Device device = test_device();
  Training unbroken(device, tiny_network(), steadied(3)),
      resumed(device, tiny_network(), steadied(3)), plain(device, tiny_network(), {.batch = 5});
  const TensorFile halfway = unbroken.after(3), end = unbroken.after(3);
  restore_checkpoint(resumed.trainer, halfway);
  CHECK(differing_bits(resumed.after(3), end) == "");
  CHECK(plain.after(6).tensors.at("fc1.weight").bytes != end.tensors.at("fc1.weight").bytes);

  const Metrics metrics = unbroken.trainer.take_metrics();
  REQUIRE(metrics.terms.size() == 1);
  CHECK(metrics.terms[0].regularizer + " " + metrics.terms[0].layer == "steady fc1");
  CHECK(metrics.terms[0].loss > 0);
  CHECK(metrics.loss == metrics.task_loss + 3 * metrics.terms[0].loss);
  CHECK_ERROR(restore_checkpoint(plain.trainer, halfway), "state.regularizers.steady.last");
}

TEST_CASE("a constant from the host inside a step gives the eager result", "[device]") {
  TrainingOptions options{
      .batch = 5, .cluster = {.mode = GENERATE(ClusterMode::none, ClusterMode::spatial), .k = 2}};
  options.loss = [](Tape& tape, const Tensor& y, const Batch& batch) {
    const Tensor factors(tape.device(), {.c = 4}, std::vector{1.0F, 2.0F, 3.0F, 4.0F});
    return ops::cross_entropy(tape, ops::multiply(tape, y, factors), batch.labels);
  };
  CHECK(replay_differs_after([](Training&) {}, options) == "");
}

TEST_CASE("a step is recorded again when what it assumed has changed", "[device]") {
  CHECK(replay_differs_after([](Training& t) { t.model.parameter("fc1.weight").freeze(); }) == "");
  CHECK(replay_differs_after([](Training& t) { t.model.device().trim(); }) == "");
  CHECK(replay_differs_after([](Training& t) {
          t.model.freeze_through(1);
          t.after(3);
          t.model.parameter("conv1.weight").freeze(false);
        }) == "");
}

TEST_CASE("a replayed step's gradients add up for an optimiser outside it", "[device]") {
  const int together = GENERATE(1, 4);
  Device device = test_device();
  OwnLoop replayed(device), eager(device);
  replayed.make_parts();
  eager.make_parts();
  const TensorFile actual = replayed.after(8, together);
  CHECK(differing_bits(actual, eager.after(8, together, false)) == "");
}

TEST_CASE("a checkpoint may be restored before the optimiser and the clustering exist") {
  Device device(DeviceChoice::cpu);
  OwnLoop unbroken(device), resumed(device), other(device);
  unbroken.make_parts();
  restore_checkpoint(resumed.model, resumed.state, Regularizers{}, unbroken.after(3));
  resumed.make_parts();
  CHECK(differing_bits(resumed.after(2), unbroken.after(2)) == "");

  other.state.steps_done = 1;
  CHECK_ERROR(other.make_parts(), "another optimiser");
}

TEST_CASE("a restored run forgets a later divergence, and later centres") {
  Device device(DeviceChoice::cpu);
  Training training(device, tiny_network(),
                    {.batch = 5, .cluster = {.mode = ClusterMode::sample, .k = 2}});
  const TensorFile start = training.after(0), end = training.after(3);
  training.model.parameter("fc2.bias").upload(std::vector<float>(4, NAN));
  CHECK_THROWS_AS(training.after(1), Diverged);
  restore_checkpoint(training.trainer, start);
  CHECK(differing_bits(training.after(3), end) == "");
}

TEST_CASE("a frozen layer's centres move the same with a clustered pool after it", "[device]") {
  const auto centers_after = [](int steps, float pool_lambda) {
    Network net("frozen", {.h = 6, .w = 6, .c = 3});
    net.conv("conv", {.filters = 8, .kernel = 3, .deviation = 0.3F})
        .max_pool(2, 2)
        .named("pool")
        .dense("fc", {.units = 4});
    Device device = test_device();
    const ClusterOptions cluster = clustering_of(
        net, {{"conv", ClusterMode::spatial, 1}, {"pool", ClusterMode::spatial, pool_lambda}},
        {.k = 3, .reseed_every = 0});
    Training training(device, net, {.batch = 5, .cluster = cluster});
    training.model.freeze_through(0);
    return training.after(steps).tensors.at("conv.centers").bytes;
  };
  CHECK(centers_after(4, 1) == centers_after(4, 0));
  CHECK(centers_after(4, 1) != centers_after(1, 1));
}

TEST_CASE("a pool's backward kernel takes over the clustering of its input") {
  const std::vector<AnyOperation> step = operations_of([](Device& counter) {
    Training(counter, cifarnet({1, 32, 32, 3}, 10), {.cluster = {.mode = ClusterMode::spatial}})
        .trainer.step();
  });
  CHECK(std::ranges::count_if(step, [](const AnyOperation& op) {
          return op.as<PoolBackward>() && op.as<PoolBackward>()->pull;
        }) == 3);
  CHECK(std::ranges::count_if(step,
                              [](const AnyOperation& op) { return op.as<ClusterPenalty>(); }) == 2);
}

}  // namespace parsimony
