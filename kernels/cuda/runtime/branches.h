// Captures work from one stream as a graph that has only its true dependencies.
//
// Before an operation's kernels are captured, the stream's pending dependencies are replaced by the
// last nodes of the earlier operations whose memory it conflicts with. Between operations they are
// all of the graph's ends, so a launch from elsewhere keeps its place among everything.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <vector>

#include "kernels/access.h"

namespace parsimony::cuda {

class Branches {
 public:
  explicit Branches(cudaStream_t stream) : stream_(stream) {}

  void add(const Access& access, const std::function<void()>& launch);
  // From inside launch(): the kernels still to come touch this memory too.
  void claim(const Access& access);

 private:
  using Nodes = std::vector<cudaGraphNode_t>;
  struct Entry {
    Access access;
    std::vector<bool> follows;  // each earlier entry, directly or not
    Nodes last = {};
    bool is_end = true;
  };

  Nodes follow_conflicts(const Access& access);
  Nodes pending() const;
  void set_pending(Nodes nodes) const;

  cudaStream_t stream_;
  std::vector<Entry> entries_;
  Nodes ends_;
};

}  // namespace parsimony::cuda
