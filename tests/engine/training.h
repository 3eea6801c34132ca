// A small training run on made-up images.
#pragma once

#include "engine/training/checkpoint.h"
#include "models/networks.h"
#include "tests/support.h"

namespace parsimony {

// Image i has label i % classes, or none if `classes` is 0.
inline ImageSet noise_images(Device& device, const Shape& image, int count, int classes,
                             std::uint64_t seed = 1) {
  std::vector<std::uint8_t> pixels(count * image.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = Random{seed}.below(i, 256);
  std::vector<int> labels(count, -1);
  for (int i = 0; classes > 0 && i < count; ++i) labels[i] = i % classes;
  return {device, image, pixels, labels, {.mean = {128}}};
}

// Has every kind of stage.
inline Network tiny_network(float dropout = 0) {
  Network net("tiny", {.h = 9, .w = 8, .c = 3});
  net.conv("conv1", {.filters = 8, .kernel = 3, .pad = 1, .deviation = 0.3F}).relu().max_pool(3, 2);
  net.conv("conv2", {.filters = 12, .kernel = 3, .pad = 1, .groups = 2, .deviation = 0.3F})
      .relu()
      .lrn()
      .average_pool(3, 2)
      .dropout(dropout);
  net.dense("fc1", {.units = 10, .deviation = 0.3F, .observe_without_dropout = true}).elu();
  net.dense("fc2", {.units = 4, .deviation = 0.3F});
  return net;
}

struct Training {
  Model model;
  ImageSet images;
  Trainer trainer;

  Training(Device& device, const Network& network, const TrainingOptions& options,
           const ImageSet* unlabeled = nullptr)
      : model(device, network),
        images(noise_images(device, network.image(), 23, 4)),
        trainer(model, images, options, unlabeled) {
    model.initialize(options.seed);
  }

  TensorFile after(int steps) {
    for (int i = 0; i < steps; ++i) trainer.step();
    return make_checkpoint(trainer);
  }
};

// The names of the tensors whose bytes differ.
inline std::string differing_bits(const TensorFile& a, const TensorFile& b) {
  std::string names = a.tensors.size() == b.tensors.size() ? "" : "(their number)";
  for (const auto& [name, tensor] : a.tensors) {
    if (tensor.bytes != b.tensor(name, tensor.shape).bytes) names += name + ' ';
  }
  return names;
}

inline constexpr std::array cluster_modes = {ClusterMode::sample, ClusterMode::spatial,
                                             ClusterMode::channel};

}  // namespace parsimony
