// The list of models: each is a network, its input and its recipe.
#pragma once

#include "engine/training/trainer.h"

namespace parsimony {

// What the data and the flags ask of a network.
struct ModelRequest {
  Shape image;
  int classes;
  float dropout, conv_deviation;
  std::span<const float> mean;  // the mean training image, for a reconstruction
  bool head_on_mean = false;    // for a transformer
};

struct ModelSpec {
  std::string name;
  std::function<Network(const ModelRequest&)> build;
  std::string recipe = {};  // its defaults, written like the files in models/recipes
  Task task = Task::classify;
  Preprocessing input = {.mean = {}};  // no mean: the mean training image
  TaskLoss loss = {};
  bool bicubic = false;  // resize as Pillow does
  std::vector<MakeRegularizer> regularizers = {};
  bool is_as_accurate_in_bytes = false;  // by measurement, so that int8 may be its default
};

// The built-in models, and those added by register_model.
const std::vector<ModelSpec>& registered_models();
void register_model(ModelSpec model);
const ModelSpec& find_model(const std::string& name);

}  // namespace parsimony
