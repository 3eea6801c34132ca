// What a capture with branches needs beside its edges: memory that operations do not share.
#pragma once

#include "kernels/cuda/context.h"
#include "kernels/cuda/runtime/branches.h"

namespace parsimony::cuda {

// Routes a context's shared memory through the branches of a graph, for as long as it is captured.
// Operations get scratch space of their own while that is within the limit, and then take turns.
class BranchingCapture {
 public:
  using Blocks = std::vector<Owned<void*, release_device>>;

  BranchingCapture(Context& context, std::size_t spare_limit)
      : context_(context), branches_(context.stream()), spare_left_(spare_limit) {
    context.claim = [this](const Access& access) {
      if (in_operation_) branches_.claim(access);
    };
    context.workspace().lender = [this](std::size_t bytes) {
      void* const own = in_operation_ ? allocate_spare(bytes) : nullptr;
      if (own) scratch_->emplace_back(own);
      if (!own) context_.claim(Access().writes(&context_.workspace()));
      return own;
    };
  }
  BranchingCapture(const BranchingCapture&) = delete;
  BranchingCapture& operator=(const BranchingCapture&) = delete;
  ~BranchingCapture() {
    context_.claim = {};
    context_.workspace().lender = {};
  }

  void add(const Access& access, const std::function<void()>& launch) {
    in_operation_ = true;
    branches_.add(access, launch);
    in_operation_ = false;
  }

  // No one array takes more than an eighth, since small kernels gain the most from overlapping.
  void* allocate_spare(std::size_t bytes) {
    void* memory = nullptr;
    if (bytes > spare_left_ / 8) return nullptr;
    if (cudaMalloc(&memory, bytes) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    spare_left_ -= bytes;
    return memory;
  }
  const std::shared_ptr<Blocks>& scratch() const { return scratch_; }

 private:
  Context& context_;
  Branches branches_;
  std::size_t spare_left_;
  bool in_operation_ = false;
  std::shared_ptr<Blocks> scratch_ = std::make_shared<Blocks>();
};

}  // namespace parsimony::cuda
