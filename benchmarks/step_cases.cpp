// Whole training steps on real images, as the trainer replays them.
#include "benchmarks/bench.h"
#include "datasets/dataset.h"
#include "engine/error.h"
#include "engine/training/trainer.h"
#include "engine/tuning/tuner.h"
#include "models/networks.h"
#include "tests/cases/step_check.h"

namespace parsimony::bench {
namespace {

constexpr int checked_batch = 4;

// Up to 1,000 training images, stretched to the network's input.
ImageSet images_for(Device& device, const Shape& image, const Images& from, int batch) {
  const int count = std::min({from.count(), 1000, 4 * batch});
  std::vector<std::uint8_t> pixels;
  for (int i = 0; i < count; ++i) {
    for (int at = 0; at < image.size(); ++at) {
      const int row = at / image.c / image.w * from.height / image.h,
                column = at / image.c % image.w * from.width / image.w;
      pixels.push_back(from.image(
          i)[(row * from.width + column) * from.channels + at % image.c % from.channels]);
    }
  }
  std::vector<int> labels(count);
  for (int i = 0; i < count; ++i) labels[i] = from.labels[i] % 10;
  return {device, image, pixels, labels, {mean_image(image, pixels)}};
}

struct Training {
  Model model;
  ImageSet images;
  Trainer trainer;

  Training(Device& device, const Network& network, const TrainingOptions& options,
           const Images& from)
      : model(device, network),
        images(images_for(device, network.image(), from, options.batch)),
        trainer(model, images, options) {
    model.initialize(0);
  }
};

// There are fewer centres than images, or every sample would be its own centre and feel no pull.
// The pull is also made as strong as the task's gradient, so that a fault in either shows.
// Returns the worst tensor's error.
double check_first_step(const Bench& bench, const Network& network, TrainingOptions options,
                        const Images& images) {
  options.batch = checked_batch;
  options.cluster.k = 2;
  for (float& lambda : options.cluster.lambda) lambda = lambda > 0 ? 10 : 0;
  Device oracle(bench.on_gpu() ? open_cpu_backend() : open_reference_backend());
  const StepGradients gradients = compare_steps(bench.device(), oracle, [&](Device& device) {
    const auto training = std::make_shared<Training>(device, network, options, images);
    training->trainer.step();
    return std::shared_ptr<const Model>(training, &training->model);
  });
  if (const std::string difference = gradients.difference(); !difference.empty())
    throw Error("wrong result: {}", difference);
  return std::ranges::max(gradients.errors());
}

std::vector<AnyOperation> operations_in_step(const Network& network, const TrainingOptions& options,
                                             const Images& images, Precision precision) {
  std::vector<AnyOperation> operations;
  Device counter(open_counting_backend(operations, precision));
  Training training(counter, network, options, images);
  training.trainer.step();
  operations.clear();  // the first step also draws the centres
  training.trainer.step();
  return operations;
}

double flops_of(const Network& network, const TrainingOptions& options) {
  const std::vector<float> lambda = lambda_per_layer(network, options.cluster);
  const Layer& first = network.layers().front();
  // The first layer needs no input gradient.
  double flops =
      3 * network.forward_flops() - 2.0 * first.output.size() * first.weight.image_size();
  for (int i = 0; i < network.layer_count(); ++i) {
    if (lambda[i] > 0) flops += 2.0 * options.cluster.k * network.layers()[i].output.size();
  }
  return options.batch * flops;
}

// Each array once for each operation that names it.
double bytes_named_by(const std::vector<AnyOperation>& operations) {
  double bytes = 0;
  for (const AnyOperation& operation : operations) {
    for (const Access::Bytes& array : operation.access.bytes())
      bytes += static_cast<double>(array.end - array.begin);
  }
  return bytes;
}

void start_frozen(Model& model, bool in_bytes) {
  model.initialize(0);
  model.freeze_through(model.network().feature_layer());
  model.use_bytes(in_bytes);
}

std::vector<float> outputs_on(Device& device, const Network& network, bool in_bytes) {
  Model model(device, network);
  start_frozen(model, in_bytes);
  Tape tape(device, Tape::Mode::inference);
  Pass pass{tape};
  return model(pass, Tensor(device, network.image(), normal_values(network.image().size(), 1)))
      .download();
}

void add_features(Bench& bench, const Network& network, const Network& smaller, int batch,
                  bool in_bytes) {
  bench.add("features/" + network.name() + (in_bytes ? "/int8" : ""),
            {batch * network.forward_flops(), 0}, [=, &bench] {
              Device oracle(bench.on_gpu() ? open_cpu_backend() : open_reference_backend());
              // Two right kernels may round a value to neighbouring bytes, and the layers after it
              // amplify that.
              if (const double error = relative_error(outputs_on(bench.device(), smaller, in_bytes),
                                                      outputs_on(oracle, smaller, in_bytes));
                  !(error < (in_bytes ? 0.05 : 10 * bench.tolerance())))
                throw Error("wrong result: the outputs are off by {:g}", error);
              if (bench.only_checks()) return Bench::Prepared{};
              const Shape shape = network.image().with_batch(batch);
              const auto model = std::make_shared<Model>(bench.device(), network);
              start_frozen(*model, in_bytes);
              const auto work =
                  [model, x = Tensor(bench.device(), shape, normal_values(shape.size(), 1))] {
                    Tape tape(model->device(), Tape::Mode::inference);
                    Pass pass{tape};
                    (*model)(pass, x);
                  };
              work();
              return Bench::Prepared{work, 0, "checked on two patches"};
            });
}

}  // namespace

void add_step_cases(Bench& bench, const std::string& data) {
  const auto images =
      std::make_shared<Images>((data.empty() ? embedded_dataset() : read_dataset(data)).train);
  const auto add = [&](const Network& network, const std::string& variant,
                       const TrainingOptions& options, int warm_up,
                       const std::optional<Network>& smaller = std::nullopt) {
    bench.add(
        fmt::format("step/{}/{}", network.name(), variant), {flops_of(network, options), 0},
        [=, &bench] {
          const std::string checked = fmt::format(
              "every gradient within {:.2g}, at batch {}{}",
              check_first_step(bench, smaller.value_or(network), options, *images), checked_batch,
              smaller ? fmt::format(" and {} pixels", smaller->image().h) : "");
          if (bench.only_checks()) return Bench::Prepared{{}, 0, checked};
          bench.device().trim();
          const auto operations = operations_in_step(network, options, *images, bench.precision());
          bench.tune(operations);
          const auto training =
              std::make_shared<Training>(bench.device(), network, options, *images);
          training->trainer.step();
          const Index before = bench.device().backend().launches();
          training->trainer.step();
          const Index launches = bench.device().backend().launches() - before;
          for (int i = 0; i < warm_up; ++i) training->trainer.step();
          training->trainer.check_divergence();
          return Bench::Prepared{[training] { training->trainer.step(); }, launches, checked,
                                 bytes_named_by(operations)};
        });
  };
  const Network cifar = cifarnet({1, 32, 32, 3}, 10), birds = alexnet({1, 227, 227, 3}, 200),
                digits = autoencoder({1, 28, 28, 1}, std::vector<float>(784, 50));
  const std::vector<std::pair<std::string, ClusterMode>> modes = {
      {"none", ClusterMode::none},
      {"sample", ClusterMode::sample},
      {"spatial", ClusterMode::spatial},
      {"channel", ClusterMode::channel}};
  for (const auto& [name, mode] : modes)
    add(cifar, name, {.cluster = {.mode = mode, .reseed_every = 0}}, 10);
  for (const auto& [name, mode] : std::span(modes).subspan(1)) {
    add(cifar, name + "-soft", {.cluster = {.mode = mode, .reseed_every = 0, .temperature = 0.1F}},
        10);
    add(cifar, name + "-unrolled", {.cluster = {.mode = mode, .reseed_every = 0, .unroll = 2}}, 10);
  }
  for (const auto& [name, mode] : std::span(modes).first(2))
    add(digits, name, {.cluster = {.mode = mode, .lambda = {0.03F}, .reseed_every = 0}}, 10);
  for (const auto& [name, mode] : modes) {
    const ClusterOptions cluster{.mode = mode,
                                 .k = 200,
                                 .lambda = {1e-5F, 1e-5F, 1e-4F, 1e-4F, 1e-4F, 1e-3F, 1e-3F, 0},
                                 .alpha = 0.5F,
                                 .reseed_every = 0};
    add(birds, name, {.batch = 256, .schedule = {0.001, 1, 0}, .cluster = cluster}, 0);
  }
  for (const auto& [build, side, batch] :
       {std::tuple{&resnet20, 32, 128}, {&resnet18, 224, 32}, {&resnet50, 224, 32}}) {
    for (const auto& [name, mode] : modes) {
      add(build({1, side, side, 3}, 10), name,
          {.batch = batch, .weight_decay = 5e-4F, .cluster = {.mode = mode, .reseed_every = 0}}, 0,
          build({1, std::min(side, 40), std::min(side, 40), 3}, 10));
    }
  }
  const Network dino = dinov2_small({1, 224, 224, 3}, 10),
                small_dino = dinov2_small({1, 14, 28, 3}, 10);
  add(dino, "none", {.batch = 16, .schedule = {1e-5}, .update = Update::adamw}, 0, small_dino);
  add_features(bench, dino, small_dino, 16, false);
  if (!bench.in_bf16()) add_features(bench, dino, small_dino, 16, true);
}

}  // namespace parsimony::bench
