// Memory that a kernel needs only while it runs.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "kernels/common.h"

namespace parsimony {

// A stack of slots that only grow, so work that has run once runs again without allocating.
// An outgrown block stays alive because a captured graph may still point into it.
class Workspace {
 public:
  Workspace(void* (*allocate)(std::size_t), void (*release)(void*))
      : allocate_(allocate), release_(release) {}

  // If set, it is asked first, and answers with memory for this one use or with null.
  std::function<void*(std::size_t bytes)> lender;

  void* push(std::size_t bytes) {
    if (depth_ == slots_.size()) slots_.emplace_back();
    if (void* lent = lender && bytes > 0 ? lender(bytes) : nullptr) {
      ++depth_;
      return lent;
    }
    Slot& slot = slots_[depth_];
    if (bytes > slot.bytes) {
      bytes = std::max(bytes, slot.bytes + slot.bytes / 2);
      slot = {blocks_.emplace_back(allocate_(bytes), release_).get(), bytes};
      reserved_bytes_ += bytes;
    }
    ++depth_;
    return slot.memory;
  }
  void pop() { --depth_; }
  std::size_t reserved_bytes() const { return reserved_bytes_; }

 private:
  struct Slot {
    void* memory = nullptr;
    std::size_t bytes = 0;
  };

  void* (*allocate_)(std::size_t);
  void (*release_)(void*);
  std::vector<std::unique_ptr<void, void (*)(void*)>> blocks_;
  std::vector<Slot> slots_;
  std::size_t depth_ = 0, reserved_bytes_ = 0;
};

// Uninitialised values on a workspace, until the end of the scope.
template <class T>
class Scratch {
 public:
  Scratch(Workspace& workspace, Index count)
      : workspace_(workspace), data_(static_cast<T*>(workspace.push(count * sizeof(T)))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { workspace_.pop(); }

  T* data() const { return data_; }
  T& operator[](Index i) const { return data_[i]; }

 private:
  Workspace& workspace_;
  T* data_;
};

}  // namespace parsimony
