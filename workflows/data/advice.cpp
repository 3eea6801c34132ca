#include "workflows/data/advice.h"

#include "models/registry.h"

namespace parsimony {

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
  for (const auto& [split, images] :
       {std::pair{"validation", &selected.validation}, {"test", &selected.test}}) {
    if (const int copies = count_copies(*images, selected.train); copies > 0)
      lines.push_back(fmt::format(
          "warning: {} of {} {} images are copies of training images, which flatters the score",
          copies, images->count(), split));
  }
  return lines;
}

}  // namespace parsimony
