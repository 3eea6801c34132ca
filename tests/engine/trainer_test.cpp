#include "engine/training/evaluate.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

// An epoch is not a whole number of batches, and step 3 reseeds. The stored checkpoints were
// written with these options.
TrainingOptions busy_options(ClusterMode mode) {
  return {.batch = 5,
          .schedule = {0.05, 0.5, 4},
          .weight_decay = 0.01F,
          .decov = 0.01F,
          .cluster = {.mode = mode, .k = 7, .lambda = {1}, .reseed_every = 3},
          .seed = 4,
          .augmentation = {true, 1}};
}

void check_close(const TensorFile& actual, const TensorFile& expected, double tolerance) {
  for (const auto& [name, tensor] : expected.tensors) {
    CAPTURE(name);
    if (tensor.dtype == "F32")
      CHECK(relative_error(actual.tensor(name, tensor.shape).floats(), tensor.floats()) <
            tolerance);
  }
}

}  // namespace

TEST_CASE("whole steps match the CPU and the reference", "[device]") {
  TrainingOptions options = busy_options(GENERATE(from_range(cluster_modes)));
  // More centres than rows start as twins, and each device's rounding would choose between them.
  options.cluster.k = options.batch;
  Device device = test_device(), cpu(DeviceChoice::cpu), reference(open_reference_backend());
  const TensorFile actual = Training(device, tiny_network(0.25F), options).after(5);
  check_close(actual, Training(cpu, tiny_network(0.25F), options).after(5), 2e-4);
  check_close(actual, Training(reference, tiny_network(0.25F), options).after(5), 2e-4);
}

TEST_CASE("a step of each of the paper's networks matches the CPU", "[device][long]") {
  const std::vector<float> mean(36, 100);
  const Network network =
      GENERATE_COPY(cifarnet({1, 12, 12, 3}, 4, {0.1F, 0.5F}), autoencoder({1, 6, 6, 1}, mean),
                    alexnet({1, 67, 67, 3}, 4));
  CAPTURE(network.name());
  const TrainingOptions options{.batch = 2, .cluster = {.mode = ClusterMode::spatial, .k = 3}};
  Device device = test_device(), cpu(DeviceChoice::cpu);
  const TensorFile actual = Training(device, network, options).after(1);
  check_close(actual, Training(cpu, network, options).after(1), 1e-3);
  CHECK(actual.tensors.contains(network.layers()[0].name + ".centers"));
}

TEST_CASE("a replayed step gives an eager step's bits and allocates nothing", "[device]") {
  TrainingOptions options = busy_options(GENERATE(from_range(cluster_modes)));
  options.cluster.reseed_every = 0;
  Device device = test_device({});
  Training replayed(device, tiny_network(0.25F), options);
  replayed.after(2);
  const std::size_t allocations = device.allocations();
  const Index launches = device.backend().launches();
  const TensorFile actual = replayed.after(3);
  CHECK(device.allocations() == allocations);
  if (testing_cuda()) CHECK(device.backend().launches() == launches);  // only the graph ran

  options.replay = false;
  CHECK(differing_bits(actual, Training(device, tiny_network(0.25F), options).after(5)) == "");
}

TEST_CASE("a run resumed mid-epoch ends with an unbroken run's bits", "[device]") {
  Device device = test_device({});
  const ImageSet unlabeled = noise_images(device, tiny_network().image(), 11, 0, 2);
  TrainingOptions options = busy_options(ClusterMode::spatial);
  const ImageSet* more = nullptr;
  SECTION("hard") {}
  SECTION("soft") { options.cluster.temperature = 0.3F; }
  SECTION("unrolled") { options.cluster.unroll = 2; }
  SECTION("semi-supervised") { more = &unlabeled; }

  Training unbroken(device, tiny_network(0.25F), options, more);
  const TensorFile halfway = unbroken.after(2), end = unbroken.after(4);
  Training resumed(device, tiny_network(0.25F), options, more);
  restore_checkpoint(resumed.trainer, halfway);
  CHECK(differing_bits(resumed.after(4), end) == "");
  CHECK(differing_bits(halfway, end) != "");
}

// The two files must never be written again.
TEST_CASE("a format 1 checkpoint resumes as it did when it was written") {
  Device device(DeviceChoice::cpu);
  Training training(device, tiny_network(0.25F), busy_options(ClusterMode::channel));
  restore_checkpoint(training.trainer, read_safetensors(test_data("format-1-step-2.safetensors")));
  check_close(training.after(3), read_safetensors(test_data("format-1-step-5.safetensors")), 2e-4);
}

TEST_CASE("divergence is reported with its step, and is never saved", "[device]") {
  Device device = test_device();
  Training training(device, tiny_network(), {.batch = 5, .schedule = {1e30, 1, 0}});
  CHECK_ERROR(training.after(4), "diverged at step 2");
}

TEST_CASE("evaluation counts each image once and moves no centre", "[device]") {
  Device device = test_device();
  Training training(device, tiny_network(0.5F), busy_options(ClusterMode::sample));
  const TensorFile before = training.after(1);
  const Evaluation whole = evaluate(training.model, training.images, {.batch = 23}),
                   ragged = evaluate(training.model, training.images, {.batch = 10});
  CHECK(ragged.count == 23);
  CHECK(ragged.predictions == whole.predictions);
  int correct = 0;
  for (int i = 0; i < 23; ++i) correct += ragged.predictions.at(i) == i % 4 ? 1 : 0;
  CHECK(std::abs(ragged.accuracy - 100.0 * correct / 23) < 1e-9);
  CHECK(differing_bits(before, training.after(0)) == "");
}

TEST_CASE("10,000 images at batch 256 count once each") {
  Device device(DeviceChoice::cpu);
  Network network("constant", {});
  network.dense("fc", {.units = 3}).start_bias_at({9, 0, 0});
  Model model(device, network);
  model.initialize(0);
  const Evaluation result = evaluate(model, noise_images(device, {}, 10000, 3), {.batch = 256});
  CHECK(result.count == 10000);
  CHECK(std::abs(result.accuracy - 33.34) < 1e-9);
}

TEST_CASE("each layer may have its own mode, and lambda 0 leaves a layer alone") {
  Device device(DeviceChoice::cpu);
  const ClusterOptions cluster{.mode = ClusterMode::sample,
                               .k = 2,
                               .lambda = {1, 1, 0, 1},
                               .layer_modes = {ClusterMode::spatial, ClusterMode::channel}};
  Training training(device, tiny_network(), {.batch = 5, .cluster = cluster});
  CHECK(training.trainer.clusters(0)->dim() == 8);
  CHECK(training.trainer.clusters(1)->dim() == 16);
  CHECK(training.trainer.clusters(2) == nullptr);
  CHECK(training.trainer.clusters(3)->dim() == 4);
}

TEST_CASE("memory grows linearly with unrolled steps and with rows") {
  const auto bytes = [](int batch, int unroll) {
    Device counter(open_counting_backend());
    const TrainingOptions options{
        .batch = batch,
        .cluster = {
            .mode = ClusterMode::spatial, .temperature = unroll > 0 ? 1.0F : 0, .unroll = unroll}};
    Training(counter, cifarnet({1, 32, 32, 3}, 10), options).trainer.step();
    return static_cast<double>(counter.reserved_bytes());
  };
  CHECK(std::abs((bytes(100, 8) - bytes(100, 4)) / (bytes(100, 4) - bytes(100, 2)) - 2) < 0.01);
  CHECK(std::abs((bytes(1000, 0) - bytes(100, 0)) / (bytes(200, 0) - bytes(100, 0)) - 9) < 0.5);
}

TEST_CASE("a tensor of more than 2^31 elements is refused") {
  Device counter(open_counting_backend());
  CHECK_ERROR(Tensor(counter, {65536, 32, 32, 32}), "limit");
  CHECK_ERROR(Clusters(counter, {1, 290400}, 256, 1, {.k = 10000}), "limit");
}

}  // namespace parsimony
