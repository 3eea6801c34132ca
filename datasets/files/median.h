#pragma once

#include <algorithm>
#include <vector>

namespace parsimony {

// Of an even number of values, the larger of the two in the middle.
template <class T>
T median(std::vector<T> values, T if_none = 0) {
  if (values.empty()) return if_none;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace parsimony
