// The emulator catches the faults that it is there to catch.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "kernels/cuda/launch.cuh"
#include "tests/kernels/ptx_probes.h"
#include "tests/support.h"

namespace parsimony::cuda {
namespace {

__global__ void reverse_kernel(float* values, bool barrier) {
  auto& staged = block_shared<float[64]>();
  staged[thread_id()] = values[thread_id()];
  if (barrier) __syncthreads();
  values[thread_id()] = staged[63 - thread_id()];
}

// Warp 0 reads what warp 1 wrote, while warp 1 may already be writing the next round's value.
__global__ void reuse_kernel(float* total, bool second_barrier) {
  auto& value = block_shared<float>();
  for (int round = 1; round <= 2; ++round) {
    if (thread_id() == 32) value = static_cast<float>(round);
    __syncthreads();
    if (thread_id() == 0) *total += value;
    if (second_barrier) __syncthreads();
  }
}

__global__ void copy_kernel(float* value, bool wait) {
  if (thread_id() > 0) return;
  copy_async<1>(dynamic_shared(), value, true);
  commit_copies();
  if (wait) wait_for_copies<0>();
  *value = *dynamic_shared();
}

__global__ void write_kernel(float* values, int at) {
  (values ? values : dynamic_shared())[at] = 1;
}
__global__ void vector_kernel(float* values) { store(values, Pack<4>{}); }
__global__ void shuffle_kernel(int lanes) {
  if (thread_id() < lanes) __shfl_xor_sync(whole_warp, 1, 1);
}

bool survives(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    for (const int number : {SIGABRT, SIGSEGV}) std::signal(number, [](int) { _exit(1); });
    work();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0;
}

struct Emulated {
  simt::Settings saved = simt::settings;
  Device device = unchecked_gpu();
  Context& context = context_of(device.backend());

  Emulated() = default;
  Emulated(const Emulated&) = delete;
  Emulated& operator=(const Emulated&) = delete;
  ~Emulated() { simt::settings = saved; }
};

}  // namespace

TEST_CASE_METHOD(Emulated, "a missing barrier changes the result", "[emulator]") {
  const bool barrier = GENERATE(true, false);
  const Buffer<float> values(device, std::vector<float>(64, 1));
  launch(context, reverse_kernel, {1, 64}, values.data(), barrier);
  CHECK((values.download() == std::vector<float>(64, 1)) == barrier);

  simt::settings.order = simt::Order::reverse;
  const auto total = Buffer<float>::zeros(device, 1);
  launch(context, reuse_kernel, {1, 64}, total.data(), barrier);
  CHECK((total.download()[0] == 3) == barrier);
}

TEST_CASE_METHOD(Emulated, "a copy that is not waited for gives NaN", "[emulator]") {
  const bool wait = GENERATE(true, false);
  const auto value = Buffer<float>::zeros(device, 1);
  launch(context, copy_kernel, {1, 32, 1}, value.data(), wait);
  CHECK(std::isnan(value.download()[0]) == !wait);
}

TEST_CASE_METHOD(Emulated, "wgmma needs its operands published and its sums waited for",
                 "[emulator]") {
  const auto zeros = Buffer<float>::zeros(device, 128 * 32),
             c = Buffer<float>::zeros(device, 128 * 64);
  const auto multiply = [&](Omission omission) {
    probe_wgmma(device.backend(), zeros.data(), zeros.data(), c.data(), false, omission);
    return c.download()[0];
  };
  CHECK(multiply(Omission::nothing) == 0);
  CHECK(std::isnan(multiply(Omission::wait)));
  CHECK_FALSE(survives([&] { multiply(Omission::publish); }));
}

TEST_CASE_METHOD(Emulated, "bad accesses stop the program", "[emulator]") {
  const Buffer<float> values(device, 9);
  const auto write = [&](float* to, int at) {
    return survives([&] { launch(context, write_kernel, {1, 32, 9}, to, at); });
  };
  CHECK(write(values.data(), 8));
  CHECK_FALSE(write(values.data(), 9));
  CHECK_FALSE(write(values.data(), 100));
  CHECK(write(nullptr, 8));
  CHECK_FALSE(write(nullptr, 9));

  CHECK(survives([&] { launch(context, vector_kernel, {1, 32}, values.data() + 4); }));
  CHECK_FALSE(survives([&] { launch(context, vector_kernel, {1, 32}, values.data() + 1); }));
  CHECK(survives([&] { launch(context, shuffle_kernel, {1, 32}, 32); }));
  CHECK_FALSE(survives([&] { launch(context, shuffle_kernel, {1, 32}, 16); }));
  CHECK_FALSE(survives([&] { *static_cast<volatile float*>(values.data()) = 1; }));
}

TEST_CASE_METHOD(Emulated, "launches past CUDA's limits are refused", "[emulator]") {
  CHECK_THROWS(launch(context, shuffle_kernel, {1, 2048}, 0));
  CHECK_THROWS(launch(context, shuffle_kernel, {dim3(1, 70000), 32}, 0));
  CHECK_THROWS(launch(context, shuffle_kernel, {0, 32}, 0));
  CHECK_THROWS(launch(context, shuffle_kernel, {1, 32, 1 << 16}, 0));
}

TEST_CASE_METHOD(Emulated, "a capture runs nothing, and may not wait or allocate", "[emulator]") {
  Backend& backend = device.backend();
  const auto value = Buffer<float>::zeros(device, 1);
  CHECK_THROWS(backend.capture([&] { backend.synchronize(); }));
  CHECK_THROWS(backend.capture([&] { backend.allocate(4); }));
  CHECK_THROWS(backend.capture([&] { value.download(); }));

  const Backend::Work replay = backend.capture([&] {
    launch(context, write_kernel, {1, 32}, value.data(), 0);
  });
  CHECK(value.download()[0] == 0);
  replay();
  CHECK(value.download()[0] == 1);
}

}  // namespace parsimony::cuda
