// A place where operations run: its memory, its queue of work, and replay of recorded work.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/any_operation.h"
#include "kernels/operations.h"
#include "kernels/options.h"

namespace parsimony {

class Backend {
 public:
  using Work = std::function<void()>;

  virtual ~Backend() = default;

  // "cpu", "cuda" or "reference".
  virtual std::string kind() const = 0;
  virtual std::string description() const = 0;
  // All that decides which candidate is fastest: the hardware, and the libraries' versions.
  virtual std::string identity() const { return description(); }
  virtual Precision precision() const { return Precision::fp32; }
  // Whether products of bytes are known to be much faster here than those of floats.
  virtual bool favours_bytes() const { return false; }
  virtual std::size_t available_bytes() const = 0;

  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) = 0;
  // Copies between host and device memory, either way, once queued work is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(void* memory, std::size_t bytes) {
    const std::vector<char> zeros(std::min<std::size_t>(bytes, 1 << 22));
    for (std::size_t at = 0; at < bytes; at += zeros.size())
      copy(static_cast<char*>(memory) + at, zeros.data(), std::min(zeros.size(), bytes - at));
  }
  virtual void synchronize() = 0;

  // Queues an operation.
  virtual void submit(const AnyOperation& operation) = 0;
  // Its candidates here. Most operations have only one.
  virtual CandidateList list_candidates(const AnyOperation& operation) {
    return {operation.name, "", {{"general", always}}};
  }
  // A GPU compares that candidate with the CPU's kernel, unless it has already, and may drop it.
  virtual void check_candidate(const AnyOperation& /*operation*/,
                               const std::string& /*candidate*/) {}
  virtual Chooser& chooser() { return chooser_; }
  // Records the operations that `work` runs, without running them, and returns their replay.
  // The same work must have run once before, so that it needs no new memory. It may not copy().
  virtual Work capture(const Work& work) = 0;
  // During a capture: new memory, if reusing old would hold up work that could run side by side,
  // and spare_limit() allows it. Otherwise null.
  virtual void* allocate_spare(std::size_t /*bytes*/) { return nullptr; }
  // The most that one capture takes in that way, with the kernels' scratch space.
  virtual std::size_t spare_limit() const { return 0; }
  // The seconds that the device spends on `work`.
  virtual double time(const Work& work) = 0;
  // How many kernels submit() has started.
  virtual Index launches() const { return 0; }

  // The same for all the processes that use one GPU; 0 elsewhere.
  virtual std::uint32_t gpu_identity() const { return 0; }
  // The cudaStream_t that work is queued on, for libraries that must queue theirs in order.
  virtual void* native_stream() const { return nullptr; }

 private:
  Chooser chooser_;
};

// A replay could not repeat the copy, so the work has to run as it is written.
class CopyInCapture : public std::runtime_error {
 public:
  CopyInCapture() : std::runtime_error("captured work cannot copy to or from the host") {}
};

// There is no GPU, no driver, or no CUDA in this build; not that a GPU failed.
class NoGpu : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The GPU works, but not at the precision that was asked for.
class NoBf16 : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::unique_ptr<Backend> open_reference_backend();
std::unique_ptr<Backend> open_cpu_backend(const BackendOptions& options = {});
// Throws, saying why, when there is no usable GPU.
std::unique_ptr<Backend> open_cuda_backend(const BackendOptions& options = {});

// A back end that computes nothing and holds nothing, to learn how much memory work would need
// and, with `list`, what it would run.
std::unique_ptr<Backend> open_counting_backend();
std::unique_ptr<Backend> open_counting_backend(std::vector<AnyOperation>& list,
                                               Precision precision = Precision::fp32);

namespace cuda {
// For running kernels of one's own. The back end must come from open_cuda_backend.
Context& context_of(Backend& backend);
}  // namespace cuda

}  // namespace parsimony
