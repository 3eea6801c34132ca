#include "kernels/host_backend.h"

#include <chrono>
#include <cstring>

#include "kernels/host_memory.h"

namespace parsimony {

std::size_t HostBackend::available_bytes() const { return host_memory_limit(); }
void* HostBackend::allocate(std::size_t bytes) { return allocate_host(bytes); }
void HostBackend::release(void* memory) { release_host(memory); }
void HostBackend::copy(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
}

void HostBackend::run(const Operation& operation) {
  ++launches_;
  if (recording_) {
    recording_->push_back(operation);
  } else {
    execute(operation);
  }
}

Backend::Work HostBackend::capture(const Work& work) {
  std::vector<Operation> operations;
  recording_ = &operations;
  try {
    work();
  } catch (...) {
    recording_ = nullptr;
    throw;
  }
  recording_ = nullptr;
  return [this, operations = std::move(operations)] {
    for (const Operation& operation : operations) execute(operation);
  };
}

double HostBackend::time(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace parsimony
