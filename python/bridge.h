// The clustering kernels on another framework's threads or stream, with its memory.
#pragma once

#include <functional>
#include <variant>

#include "kernels/options.h"
#include "kernels/seeding.h"

namespace parsimony {

struct Borrowed {
  BackendOptions options;
  bool on_gpu;
  void* stream;
  // What it gives must last until the work is done: on a GPU, in the stream's order.
  std::function<void*(std::size_t bytes)> lend;
};

using ClusteringWork =
    std::vector<std::variant<Assign, UpdateCenters, ClusterPenalty, AssignOf<Bf16>,
                             UpdateCentersOf<Bf16>, ClusterPenaltyOf<Bf16>, SeedCenters>>;

void run_on_cpu(const Borrowed& from, const ClusteringWork& work);
// It waits for the GPU only if a kernel has failed its check, or no checker can be started. Throws
// in a build without CUDA.
void run_on_gpu(const Borrowed& from, const ClusteringWork& work);
// The `main` of the package's checker.
int serve_borrowed_checks();

}  // namespace parsimony
