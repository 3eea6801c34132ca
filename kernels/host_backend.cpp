#include "kernels/host_backend.h"

#include <chrono>
#include <cstring>

#include "kernels/cpu/context.h"
#include "kernels/host_memory.h"

namespace parsimony {

std::size_t HostBackend::available_bytes() const { return host_memory_limit(); }
void* HostBackend::allocate(std::size_t bytes) { return allocate_host(bytes); }
void HostBackend::release(void* memory) { release_host(memory); }
void HostBackend::copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

void HostBackend::dispatch(const AnyOperation& operation) {
  run_or_record([this, operation] { execute_any(operation); });
}

void HostBackend::run(const Operation& operation) {
  run_or_record([this, operation] { execute(operation); });
}

void HostBackend::execute_any(const AnyOperation& operation) {
  if (operation.reference) return operation.reference();
  cpu::Context context({.threads = 1});
  operation.cpu(context);
}

void HostBackend::run_or_record(Work work) {
  ++launches_;
  recording_ ? recording_->push_back(std::move(work)) : work();
}

Backend::Work HostBackend::capture(const Work& work) {
  std::vector<Work> operations;
  recording_ = &operations;
  try {
    work();
  } catch (...) {
    recording_ = nullptr;
    throw;
  }
  recording_ = nullptr;
  return [operations = std::move(operations)] {
    for (const Work& operation : operations) operation();
  };
}

double HostBackend::time(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace parsimony
