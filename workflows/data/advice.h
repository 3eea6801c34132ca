// What would make a run's scores misleading.
#pragma once

#include "workflows/data/data.h"

namespace parsimony {

// A line for skewed classes, and for held-out images that are copies of training images.
std::vector<std::string> advice_on(const Data& selected, const Settings& settings);

}  // namespace parsimony
