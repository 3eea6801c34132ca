// What the reference and CPU back ends share: host memory, and replay of a list of operations.
#pragma once

#include <vector>

#include "kernels/backend.h"

namespace parsimony {

class InProcessBackend : public Backend {
 public:
  std::size_t available_bytes() const override;
  void* allocate(std::size_t bytes) override;
  void release(void* memory) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void clear(void* memory, std::size_t bytes) override;
  void synchronize() override {}
  void submit(const AnyOperation& operation) final;
  Work capture(const Work& work) override;
  double time(const Work& work) override;
  Index launches() const override { return launches_; }

 protected:
  // With its reference, or else with its CPU function on one thread.
  static void perform_plainly(const AnyOperation& operation);

 private:
  virtual void perform(const AnyOperation& operation) = 0;

  std::vector<Work>* recording_ = nullptr;
  Index launches_ = 0;
};

}  // namespace parsimony
