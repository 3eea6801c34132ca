// Two of the jobs that the binaries do, from a program:
//
//   group_and_predict my-photos runs/mine
#include "workflows/group.h"
#include "workflows/predict.h"

using namespace parsimony;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: group_and_predict FOLDER RUN");
  const std::string folder = argv[1], run = argv[2];
  const Monitor monitor{.note = [](const std::string& line) { fmt::print(stderr, "{}\n", line); }};

  // The run's features decide the groups. Pretrained weights would do as well.
  const Grouping found = group({.data = folder, .backbone = {.init = run}}, monitor);
  for (const Grouping::Group& one : found.groups)
    fmt::print("{} images are like {}\n", one.typical.size(), found.path_of(one.typical[0]));

  const PredictResult result = predict({.run = {run}, .paths = {folder}}, monitor);
  for (const auto& [image, top] : result.predictions)
    fmt::print("{}: {} at {:.0f}%\n", image, top[0].name, 100 * top[0].probability);
  for (const std::string& problem : result.unreadable) fmt::print(stderr, "{}\n", problem);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
