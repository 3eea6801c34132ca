// Trains a network of our own on the embedded sample, with its convolution's pixels clustered.
#include <fmt/format.h>

#include "datasets/dataset.h"
#include "engine/training/evaluate.h"
#include "engine/training/trainer.h"

int main() {
  using namespace parsimony;
  const Dataset data = embedded_dataset();
  const Shape image{.h = data.train.height, .w = data.train.width, .c = data.train.channels};

  Network network("mine", image);
  network.conv("conv", {.filters = 16, .kernel = 5, .stride = 2, .deviation = 0.1F})
      .relu()
      .max_pool(3, 2);
  network.dense("output", {.units = 10});

  Device device;
  Model model(device, network);
  model.initialize(/*seed=*/0);
  const Preprocessing preprocessing{.mean = mean_image(image, data.train.pixels)};
  const ImageSet train(device, image, data.train.pixels, data.train.labels, preprocessing);
  const ImageSet test(device, image, data.test.pixels, data.test.labels, preprocessing);

  const ClusterOptions cluster{.mode = ClusterMode::spatial, .k = 20, .lambda = {0.1F, 0}};
  Trainer trainer(model, train, {.batch = 50, .schedule = {0.05, 0.5, 200}, .cluster = cluster});
  for (int step = 1; step <= 400; ++step) {
    trainer.step();
    if (step % 100 != 0) continue;
    const Metrics metrics = trainer.take_metrics();
    fmt::print("step {}: loss {:.3f}, {} clusters in use\n", step, metrics.loss,
               metrics.layers[0].clusters_in_use);
  }
  const double accuracy = evaluate(model, test).accuracy;
  fmt::print("test accuracy: {:.1f}%\n", accuracy);
  return accuracy > 70 ? 0 : 1;
}
