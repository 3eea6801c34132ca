// Chapter 4 of docs/course: one network, trained without the clustering penalty and with it.
//
// usage: regularizer [LAMBDA [SEED [FILE]]]      FILE gets the activations, for draw.py.
#include <fmt/ranges.h>

#include <fstream>

#include "datasets/dataset.h"
#include "engine/clustering/kmeans.h"
#include "engine/training/evaluate.h"
#include "engine/training/trainer.h"

using namespace parsimony;

constexpr Shape garment{.h = 28, .w = 28, .c = 1};
constexpr int training_steps = 1500;

Network two_hidden_layers() {
  Network network("two-hidden-layers", garment);
  network.dense("first", {.units = 128, .deviation = 0.05F}).relu();
  network.dense("second", {.units = 32}).relu();
  network.dense("scores", {.units = 10});
  return network;
}

// A row for each image: the second layer's output, before its ReLU.
Points activations_of(const Model& model, const ImageSet& images) {
  const int layer = model.network().find_layer("second");
  Points rows{.dim = model.network().layers()[layer].output.c};
  infer_layer(model, images, layer, {}, [&](const Tensor& y, BatchRange batch) {
    std::copy_n(y.download().begin(), batch.count * rows.dim, std::back_inserter(rows.values));
  });
  return rows;
}

// The mean squared difference of a value from the mean of its cluster.
double spread_within(const Points& rows, const Labels& labels) {
  const Points means = means_of(rows, labels);
  double sum = 0;
  for (int i = 0; i < rows.count(); ++i)
    sum += std::pow(distance_between(rows[i], means[labels[i]]), 2);
  return sum / static_cast<double>(rows.values.size());
}

int main(int argc, char** argv) try {
  const float lambda = argc > 1 ? std::stof(argv[1]) : 10;
  const std::uint64_t seed = argc > 2 ? std::stoull(argv[2]) : 0;
  std::ofstream file;
  if (argc > 3) file.open(argv[3]);

  Device device(DeviceChoice::cpu);
  const Dataset data = embedded_dataset();
  const Preprocessing centered{.mean = mean_image(garment, data.train.pixels)};
  const ImageSet train(device, garment, data.train.pixels, data.train.labels, centered);
  const ImageSet test(device, garment, data.test.pixels, data.test.labels, centered);

  fmt::print("clusters  train %  test %  variance  within %   NMI\n");
  for (const int k : {0, 10, 1}) {  // 0: no penalty
    Model model(device, two_hidden_layers());
    model.initialize(seed);
    TrainingOptions options{
        .batch = 100, .schedule = {.rate = 0.05, .cosine_steps = training_steps}, .seed = seed};
    if (k > 0) options.cluster = {.mode = ClusterMode::sample, .k = k, .lambda = {0, lambda, 0}};
    Trainer trainer(model, train, options);
    for (int step = 0; step < training_steps; ++step) trainer.step();

    // All three networks are measured alike, by a fresh k-means on images that they never saw.
    const Points rows = activations_of(model, test);
    const Labels clusters = kmeans(device, rows, {.k = 10}).labels;
    const double variance = spread_within(rows, Labels(rows.count(), 0));
    fmt::print("{:>8} {:8.1f} {:7.1f} {:9.3f} {:9.1f} {:5.2f}\n", k,
               evaluate(model, train).accuracy, evaluate(model, test).accuracy, variance,
               100 * spread_within(rows, clusters) / variance,
               normalized_mutual_information(clusters, test.labels()));
    for (int i = 0; i < rows.count(); ++i)
      file << fmt::format("{} {} {}\n", k, test.labels()[i], fmt::join(rows[i], " "));
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
