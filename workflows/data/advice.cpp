#include "workflows/data/advice.h"

#include "models/registry.h"

namespace parsimony {

std::string as_learnt(int images) {
  return fmt::format("{} that the run or its --init learnt from, or copies of such",
                     counted(images, "image"));
}

std::vector<std::string> advice_on(const Data& selected, const Settings& settings) {
  constexpr int skewed_ratio = 3;
  std::vector<std::string> lines;
  std::map<int, int> sizes;
  for (const int label : selected.train.labels) ++sizes[label];
  const auto [fewest, most] =
      std::ranges::minmax_element(sizes, {}, [](const auto& entry) { return entry.second; });
  if (!sizes.empty() && most->second >= skewed_ratio * fewest->second && !settings.data.balance &&
      !settings.data.spread && find_model(settings.model.name).task == Task::classify) {
    lines.push_back(
        fmt::format("the classes are unbalanced, from {} training images ('{}') to {} ('{}'); "
                    "--balance draws them equally",
                    fewest->second, selected.classes[fewest->first], most->second,
                    selected.classes[most->first]));
  }
  if (std::ranges::count(selected.classes, "unknown") > 0)
    lines.emplace_back(
        "one class is called 'unknown'; if --sort-into made that folder, move it out first");
  for (const auto& [split, count] :
       {std::pair{"validation", selected.validation_left_out}, {"test", selected.test_left_out}}) {
    if (count > 0)
      lines.push_back(fmt::format("left out of the {} score: {}", split, as_learnt(count)));
  }
  if (const int copies = selected.test_copies.count(); copies > 0)
    lines.push_back(fmt::format("the test score is on the set as published, and so counts {}",
                                as_learnt(copies)));
  return lines;
}

}  // namespace parsimony
