// The assignment kernel in six steps, from naive to shipped. docs/ladder.md walks through them.
#pragma once

#include <vector>

#include "kernels/cluster.h"

namespace parsimony::cuda {

struct Rung {
  const char* name;
  void (*run)(Context&, const Assign&);
};

const std::vector<Rung>& ladder();

}  // namespace parsimony::cuda
