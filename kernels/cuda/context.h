// What CUDA kernels need besides their operation: a stream, scratch memory and the libraries.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "kernels/backend.h"
#include "kernels/cuda/cudnn.h"
#include "kernels/workspace.h"

namespace parsimony {
class Gate;
struct Suspect;
}  // namespace parsimony

namespace parsimony::cuda {

class NoGpuMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// These throw, naming `what` and the reason.
void check(cudaError_t status, const char* what);
void check(cublasStatus_t status, const char* what);

void* allocate_device(std::size_t bytes);
void release_device(void* memory);

// Lets a kernel have that much dynamic shared memory. The limit is only ever raised, since a graph
// that is still being captured may hold a larger launch.
void allow_shared_memory(const void* kernel, std::size_t bytes);

// Freeing or destroying can wait for the whole device, which would break another thread's capture.
// So these, and captures, take turns.
std::unique_lock<std::recursive_mutex> exclude_captures();

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    const auto turn = exclude_captures();
    Destroy(handle);
  }
};

// Owns a CUDA handle, which is a pointer.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

class Context {
 public:
  // Device memory that kernels expect to find in this state, and leave in it.
  struct Constants {
    static constexpr int counter_count = 256;
    alignas(16) float ones[4] = {1, 1, 1, 1};
    alignas(16) std::uint16_t bf16_ones[8] = {0x3F80, 0x3F80, 0x3F80, 0x3F80,
                                              0x3F80, 0x3F80, 0x3F80, 0x3F80};
    unsigned finished_blocks = 0;
    unsigned counters[counter_count] = {};
  };

  explicit Context(const BackendOptions& options);

  // Borrows a stream and all its memory, and never waits, so it may be made inside a capture. It
  // serves only the clustering kernels, built for the default architectures.
  Context(const BackendOptions& options, cudaStream_t stream,
          std::function<void*(std::size_t)> lender);

  // Runs the chosen candidate once the gate has checked it, or else the next one.
  void submit(const AnyOperation& operation);
  CandidateList candidates_of(const AnyOperation& operation);
  // False if the check has dropped that candidate.
  bool admits(const AnyOperation& operation, const CandidateList& choices, std::size_t position);
  // Other contexts share the gate, and may have dropped kernels too.
  void hear_verdicts();
  // The `main` of a checker.
  static int serve_checks(
      const std::function<std::unique_ptr<Context>(const BackendOptions&)>& open);

  cudaStream_t stream() const { return stream_; }
  // cuBLAS with a workspace that all its calls share.
  cublasHandle_t blas() const;
  // Null unless it is the provider of convolution.
  Cudnn* cudnn() const { return only_cudnn_ ? cudnn_.get() : nullptr; }
  bool convolves_only_by_tiles() const { return only_tiles_; }
  // Opened at the first call. Null if the build lacks it, or it does not start.
  Cudnn* cudnn_if_usable();
  std::string library_versions() const;
  std::string driver_version() const;
  Constants* constants() const { return constants_; }
  Workspace& workspace() { return workspace_; }
  // A zero for one kernel's blocks to count on. They take turns, so few kernels share one.
  unsigned* next_counter();
  // While a graph with branches is captured, it is told of memory that operations share unawares.
  std::function<void(const Access&)> claim;

  Chooser chooser;

  const std::string& name() const { return name_; }
  // Of products of float32 tensors, so never bf16.
  Precision precision() const { return precision_; }
  int multiprocessors() const { return multiprocessors_; }
  // The most shared memory that a kernel should plan on: a consumer card's, or less.
  int shared_floats() const { return shared_floats_; }
  // Code for a card before Ampere has no TF32 or bfloat16 products, whatever card it runs on.
  bool has_mma() const { return code_version_ >= 80; }
  bool has_tf32_mma() const { return precision_ == Precision::tf32 && has_mma(); }
  Precision product_precision() const { return has_tf32_mma() ? Precision::tf32 : Precision::fp32; }
  bool may_use(FastPath path) const { return !disabled_[static_cast<int>(path)]; }
  // The same, for paths that exist only in TF32.
  bool may_use_tf32(FastPath path) const { return precision_ == Precision::tf32 && may_use(path); }

  // Kernels on a step's critical path go before those whose results are not needed until later.
  int priority() const { return can_wait ? 0 : urgent_priority_; }
  bool can_wait = false;

  // A library call counts as one.
  void count_launch() { ++launches_; }
  Index launches() const { return launches_; }

 private:
  void open_gpu(int number);
  void select_gpu(int gpu);
  void open_blas();
  void open_gate(const BackendOptions& options, const std::string& libraries);
  void check_here(const Suspect& suspect);

  std::string name_;
  Precision precision_;
  FastPaths disabled_;
  bool only_cudnn_ = false, only_tiles_ = false, tried_cudnn_ = false;
  int gpu_ = 0;
  int capability_ = 0, code_version_ = 0;  // 90 for 9.0: the card's, and its code's
  Gate* gate_ = nullptr;
  std::function<void(const std::string&)> say_;
  int multiprocessors_ = 0, shared_floats_ = 0, urgent_priority_ = 0, counters_given_ = 0;
  Index launches_ = 0;
  cudaStream_t stream_ = nullptr;
  Constants* constants_ = nullptr;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  Workspace workspace_{allocate_device, release_device};
  Owned<Constants*, release_device> own_constants_;
  Owned<char*, release_device> blas_workspace_;
  std::shared_ptr<cublasContext> blas_;
  std::unique_ptr<Cudnn> cudnn_;
};

// The body of `run`, for an operation with candidates.
template <class Op>
void run_chosen(Context& context, const Op& op) {
  context.submit(AnyOperation::of(op));
}

// The launches in its scope have a low priority.
class CanWait {
 public:
  explicit CanWait(Context& context, bool can_wait = true)
      : context_(context), before_(std::exchange(context.can_wait, can_wait)) {}
  CanWait(const CanWait&) = delete;
  CanWait& operator=(const CanWait&) = delete;
  ~CanWait() { context_.can_wait = before_; }

 private:
  Context& context_;
  bool before_;
};

}  // namespace parsimony::cuda
