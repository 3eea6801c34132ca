// Only for speed, and safe to skip. Where a pool reads a clustered tensor, the pool's backward
// kernel adds the clustering gradient in the sweep that writes its own, which saves reading and
// writing the largest tensors of a step once more.
#pragma once

#include "engine/ops/cluster.h"

namespace parsimony::ops {

// If the tape's next step is the clustering of x, this takes it over, and returns what is left of
// it for a kernel that is about to write dx.
template <class T>
std::optional<ClusterPenaltyOf<T>> take_clustering(Tape& tape, const Tensor& x, T* dx) {
  const auto* const step = tape.next<DeferredLoss::Step>();
  if (!step || !step->is_direct()) return std::nullopt;
  DeferredLoss& term = *step->loss.deferred();
  const auto* const kernel = term.kernel.target<ClusterKernel<T>>();
  if (!kernel || kernel->exchange || !term.x.is(x) || dx != x.gradient<T>()) return std::nullopt;
  tape.run(kernel->assign);
  tape.run(kernel->update);
  const ClusterPenaltyOf<T> pull =
      kernel->pull(term.weight.value_or(0), term.value_at, {dx, Write::overwrite});
  term.kernel = {};
  return pull;
}

}  // namespace parsimony::ops
