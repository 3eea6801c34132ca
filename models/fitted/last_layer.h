// Trains a classifier's last layer on fixed features, with no rate to choose.
//
//   Device device;
//   Model model(device, Network("probe", {.c = 2}).relu().dense("fc", {.units = 2}));
//   fit_last_layer(model, {.dim = 2, .values = {1, 0, 0, 1}}, {0, 1});
//   const std::vector<float> weights = model.parameter("fc.weight").download();
//   fmt::print("{}\n", weights[0] > weights[2]);  // true: the first feature speaks for class 0
//
// A run with frozen layers is the same Trainer on the same cached rows, under its recipe's rates.
#pragma once

#include "models/features/features.h"

namespace parsimony {

struct LastLayerOptions {
  std::uint64_t seed = 0;
  bool balance = false;  // draw each class equally often
};

// `inputs` are what the last layer reads, before any dropout. It starts from the weights that it
// has, and every other parameter is frozen.
void fit_last_layer(Model& model, const Points& inputs, const Labels& labels,
                    const LastLayerOptions& options = {});

}  // namespace parsimony
