// What the reference and CPU back ends share: host memory, and replay of a list of operations.
#pragma once

#include <vector>

#include "kernels/backend.h"

namespace parsimony {

class HostBackend : public Backend {
 public:
  std::size_t available_bytes() const override;
  void* allocate(std::size_t bytes) override;
  void release(void* memory) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void synchronize() override {}
  void dispatch(const AnyOperation& operation) final;
  void run(const Operation& operation) final;
  Work capture(const Work& work) override;
  double time(const Work& work) override;
  Index launches() const override { return launches_; }

 private:
  virtual void execute(const Operation& operation) = 0;
  virtual void execute_any(const AnyOperation& operation);
  void run_or_record(Work work);

  std::vector<Work>* recording_ = nullptr;
  Index launches_ = 0;
};

}  // namespace parsimony
