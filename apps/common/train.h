// The main of the two training binaries.
#pragma once

#include <string>
#include <vector>

namespace parsimony {

struct TrainingCommand {
  std::string name, description;
  std::vector<std::string> models;  // the first is the default
  std::string examples;
};

int train_main(int argc, char** argv, const TrainingCommand& command);

}  // namespace parsimony
