// The main of the training binaries.
#pragma once

#include "engine/network/network.h"

namespace parsimony {

struct TrainingCommand {
  std::string name, description;
  Task task;  // it trains the registered models that have this one
  std::string examples;
  std::string default_model;
};

int train_main(int argc, char** argv, const TrainingCommand& command);

}  // namespace parsimony
