#include "workflows/data/division.h"

namespace parsimony {

static std::int64_t listed_as(const Images& images, int i) {
  return std::int64_t{images.labels[i]} << 32 | images.checksums[i];
}

Division Division::of(const Dataset& set) {
  Division division{.from_fixed_camera = set.train.from_fixed_camera};
  for (const Images* images : {&set.train, &set.validation, &set.test}) {
    for (int i = 0; i < std::ssize(images->checksums); ++i)
      division.order.push_back(listed_as(*images, i));
  }
  return division;
}

void Division::restore_order(Dataset& set) const {
  if (const Division now = of(set); now.order == order || now.order.size() != order.size()) return;
  auto wanted = order.begin();
  for (Images* images : {&set.train, &set.validation, &set.test}) {
    std::multimap<std::int64_t, int> places;
    for (int i = 0; i < images->count(); ++i) places.emplace(listed_as(*images, i), i);
    std::vector<int> in_order;
    for (; !places.empty(); ++wanted) {
      if (!places.contains(*wanted)) return;
      in_order.push_back(places.extract(places.lower_bound(*wanted)).mapped());
    }
    *images = images->select(in_order);
  }
}

std::optional<Division> Division::load(const TensorFile& checkpoint) {
  if (!checkpoint.tensors.contains("state.division.counts")) return std::nullopt;
  const auto numbers = [&](const std::string& name) {
    const auto found = checkpoint.tensors.find("state.division." + name);
    return found == checkpoint.tensors.end() ? std::vector<std::int64_t>()
                                             : found->second.integers();
  };
  const std::vector<std::int64_t> test = numbers("test"), validation = numbers("validation"),
                                  counts =
                                      checkpoint.tensor("state.division.counts", {3}).integers();
  return Division{numbers("order"),
                  {test.begin(), test.end()},
                  {validation.begin(), validation.end()},
                  static_cast<int>(counts[0]),
                  static_cast<int>(counts[1]),
                  counts[2] != 0};
}

void Division::store(TensorFile& checkpoint) const {
  const auto add = [&](const std::string& name, const std::vector<std::int64_t>& numbers) {
    if (!numbers.empty()) checkpoint.tensors["state.division." + name] = StoredTensor::of(numbers);
  };
  add("order", order);
  add("test", {test.begin(), test.end()});
  add("validation", {validation.begin(), validation.end()});
  add("counts", {passed_for_test, passed_for_validation, from_fixed_camera ? 1 : 0});
}

}  // namespace parsimony
