// The assignment and attention kernels in six steps each, from naive to shipped. docs/ladder.md
// walks through them.
#pragma once

#include <vector>

#include "kernels/cluster.h"
#include "kernels/transformer/attention.h"

namespace parsimony::cuda {

struct Rung {
  const char* name;
  void (*run)(Context&, const Assign&);
};

const std::vector<Rung>& ladder();

struct AttentionRung {
  const char* name;
  void (*run)(Context&, const Attend&);
};

const std::vector<AttentionRung>& attention_ladder();

}  // namespace parsimony::cuda
