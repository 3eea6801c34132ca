#include "kernels/cpu/in_process_backend.h"

#include <chrono>
#include <cstring>

#include "kernels/cpu/context.h"
#include "kernels/host_memory.h"

namespace parsimony {

std::size_t InProcessBackend::available_bytes() const { return host_memory_limit(); }
void* InProcessBackend::allocate(std::size_t bytes) { return allocate_host(bytes); }
void InProcessBackend::release(void* memory) { release_host(memory); }
void InProcessBackend::copy(void* to, const void* from, std::size_t bytes) {
  if (recording_) throw CopyInCapture();
  std::memcpy(to, from, bytes);
}
void InProcessBackend::clear(void* memory, std::size_t bytes) {
  if (recording_) throw CopyInCapture();
  clear_host(memory, bytes);
}

void InProcessBackend::submit(const AnyOperation& operation) {
  ++launches_;
  if (!recording_) return perform(operation);
  recording_->emplace_back([this, operation] { perform(operation); });
}

void InProcessBackend::perform_plainly(const AnyOperation& operation) {
  if (operation.reference) return operation.reference();
  cpu::Context context({.threads = 1});
  operation.cpu(context);
}

Backend::Work InProcessBackend::capture(const Work& work) {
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

double InProcessBackend::time(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace parsimony
