// What would make a run's scores misleading.
#pragma once

#include "workflows/data/data.h"

namespace parsimony {

// Why a score leaves out that many.
std::string as_learnt(int images);

// A line for skewed classes, and for the held-out images that had been learnt from.
std::vector<std::string> advice_on(const Data& selected, const Settings& settings);

}  // namespace parsimony
