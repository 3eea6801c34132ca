// Reference kernels compute in double and round once, here.
#pragma once

#include <vector>

#include "kernels/common.h"

namespace parsimony::reference {

inline void store(double value, float& to, Write write = Write::overwrite) {
  to = static_cast<float>(write == Write::accumulate ? to + value : value);
}

inline void store(const std::vector<double>& values, float* to, Write write = Write::overwrite) {
  for (std::size_t i = 0; i < values.size(); ++i) store(values[i], to[i], write);
}

}  // namespace parsimony::reference
