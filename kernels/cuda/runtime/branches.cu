#include "kernels/cuda/context.h"
#include "kernels/cuda/runtime/branches.h"

namespace parsimony::cuda {
namespace {

template <class T>
std::vector<T> as_set(std::vector<T> values) {
  std::ranges::sort(values, std::less{});
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace

void Branches::add(const Access& access, const std::function<void()>& launch) {
  if (const Nodes now = pending(); now != ends_) {
    for (Entry& earlier : entries_) earlier.is_end = false;
    entries_.push_back({Access::everything(), std::vector(entries_.size(), true), now});
  }
  entries_.push_back({{}, std::vector(entries_.size(), false)});
  set_pending(follow_conflicts(access));
  launch();
  entries_.back().last = pending();

  ends_.clear();
  for (const Entry& entry : entries_) {
    if (entry.is_end) ends_.insert(ends_.end(), entry.last.begin(), entry.last.end());
  }
  set_pending(ends_ = as_set(ends_));
}

void Branches::claim(const Access& access) {
  Nodes nodes = follow_conflicts(access);
  if (nodes.empty()) return;
  for (cudaGraphNode_t node : pending()) nodes.push_back(node);
  set_pending(nodes);
}

// The nodes that the newest entry must wait for, leaving out those that it waits for anyway.
Branches::Nodes Branches::follow_conflicts(const Access& access) {
  Entry& entry = entries_.back();
  entry.access.include(access);
  Nodes nodes;
  for (std::size_t i = entry.follows.size(); i-- > 0;) {
    Entry& earlier = entries_[i];
    if (entry.follows[i] || !access.conflicts_with(earlier.access)) continue;
    nodes.insert(nodes.end(), earlier.last.begin(), earlier.last.end());
    earlier.is_end = false;
    entry.follows[i] = true;
    for (std::size_t j = 0; j < i; ++j) entry.follows[j] = entry.follows[j] || earlier.follows[j];
  }
  return nodes;
}

// CUDA 13 gave both calls one more parameter, for data on the edges.
#if CUDART_VERSION >= 13000
#define PARSIMONY_NO_EDGE_DATA nullptr,
#else
#define PARSIMONY_NO_EDGE_DATA
#endif

Branches::Nodes Branches::pending() const {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream_, &status, nullptr, nullptr, &nodes,
                                 PARSIMONY_NO_EDGE_DATA(&count)),
        "reading a capture's dependencies");
  return as_set(Nodes(nodes, nodes + count));
}

void Branches::set_pending(Nodes nodes) const {
  nodes = as_set(std::move(nodes));
  check(cudaStreamUpdateCaptureDependencies(stream_, nodes.data(),
                                            PARSIMONY_NO_EDGE_DATA nodes.size(),
                                            cudaStreamSetCaptureDependencies),
        "setting a capture's dependencies");
}

}  // namespace parsimony::cuda
