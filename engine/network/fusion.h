// From a network's nodes to the operations that run. A value that nobody looks at, and that one
// node reads, need not be stored:
//
//   ReLU, then a pool or LRN               the pool or LRN applies the ReLU
//   batch norm, then an add and a ReLU     the normalisation's pass does them too
//   the nodes of a shortcut                its function runs in their place
#pragma once

#include "engine/network/network.h"

namespace parsimony {

struct FusedNode {
  int node;    // whose function runs
  int result;  // the node whose value that gives
  std::vector<int> inputs;
  bool relu = false;
  std::vector<int> last_reads = {};  // the values that are not needed after it
  const Shortcut* shortcut = nullptr;
};

// In order, from the value of node `first` to those of `last`, by default the output, and the
// `wanted` ones. Shortcuts may be taken up to the node `gradient_free`.
std::vector<FusedNode> fuse(const Network& network, const std::vector<int>& wanted, int first = 0,
                            std::optional<int> last = std::nullopt, int gradient_free = 0);

}  // namespace parsimony
