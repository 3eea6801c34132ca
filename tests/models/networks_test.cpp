#include "engine/tuning/tuner.h"
#include "tests/engine/training.h"

namespace parsimony {
namespace {

std::vector<ReceptiveField> convolution_fields(const Network& network) {
  std::vector<ReceptiveField> fields;
  for (const Layer& layer : network.layers()) {
    if (!layer.dense) fields.push_back(layer.field);
  }
  return fields;
}

}  // namespace

TEST_CASE("the networks have the paper's sizes and receptive fields") {
  const Network cifar = cifarnet({1, 32, 32, 3}, 10), caffe = alexnet({1, 227, 227, 3}, 1000);
  CHECK(cifar.parameter_count() == 145578);
  CHECK(caffe.parameter_count() == 60965224);
  CHECK(alexnet_torchvision({1, 224, 224, 3}, 1000).parameter_count() == 61100840);
  CHECK(autoencoder({1, 28, 28, 1}, std::vector<float>(784)).parameter_count() == 2837314);
  CHECK(convolution_fields(cifar) ==
        std::vector<ReceptiveField>{{5, 1, -2}, {15, 2, -6}, {35, 4, -14}});
  CHECK(convolution_fields(caffe) ==
        std::vector<ReceptiveField>{
            {11, 4, 0}, {51, 8, -16}, {99, 16, -32}, {131, 16, -48}, {163, 16, -64}});
  CHECK_ERROR(cifar.find_layer("fc7"), "conv1, conv2, conv3, fc1, fc2");
}

TEST_CASE("AlexNet's fc7 is clustered without dropout") {
  Device device(DeviceChoice::cpu);
  Model model(device, alexnet({1, 67, 67, 3}, 4));
  model.initialize(0);
  const Shape batch = model.network().image().with_batch(2);
  const Buffer<Index> step = Buffer<Index>::zeros(device, 1);
  const auto outputs = [&](Tape::Mode mode) {
    std::vector<std::vector<float>> seen;
    Tape tape(device, mode);
    Pass pass{
        tape, {{1}, step.data()}, [&](int, const Tensor& y) { seen.push_back(y.download()); }};
    model.forward(pass, Tensor(device, batch, normal_values(batch.size(), 1)));
    return seen;
  };
  const auto training = outputs(Tape::Mode::training), inference = outputs(Tape::Mode::inference);
  CHECK(training.at(6) == inference.at(6));
  CHECK(training.at(7) != inference.at(7));
}

TEST_CASE("AlexNet at the paper's batch and K needs less than 8 GB") {
  Device counter(open_counting_backend());
  const TrainingOptions options{.batch = 256,
                                .cluster = {.mode = GENERATE(from_range(cluster_modes)), .k = 200}};
  Training(counter, alexnet({1, 227, 227, 3}, 200), options).trainer.step();
  CHECK(counter.reserved_bytes() > 1e9);
  CHECK(counter.reserved_bytes() < 8e9);
}

TEST_CASE("a counted step of a ResNet has its sums and ReLUs fused, as a real one has") {
  const std::vector<AnyOperation> step = operations_of([](Device& counter) {
    Training(counter, resnet20({1, 32, 32, 3}, 10), {.batch = 4}).trainer.step();
  });
  const auto count = [&](std::string_view name) {
    return std::ranges::count(step, name, &AnyOperation::name);
  };
  CHECK(count("Normalize") == 21);
  CHECK(count("Combine") == 0);
  CHECK(count("Activate") == 0);
}

}  // namespace parsimony
