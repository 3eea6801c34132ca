// The scheduler. A warp runs all the way to its next barrier before another starts: taking turns
// more finely would keep the warps in step, and hide a missing barrier.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <numeric>
#include <random>

#include "tests/simt/fiber.h"
#include "tests/simt/simt.h"

namespace simt {
namespace {

struct Copy {
  void* to;
  const void* from;  // null for zeros
  std::size_t bytes;
  int group;
};

void thread_body();

struct Thread {
  enum class State { ready, in_collective, at_barrier, done };

  Fiber fiber{thread_body};
  State state = State::done;
  void* operand = nullptr;
  void (*complete)(void* const*) = nullptr;
  std::deque<Copy> copies;
  int groups = 0;
};
using State = Thread::State;

// Bytes of 0xFF are NaN as floats. A guard follows, since a plain build has no other check.
class SharedArray {
 public:
  explicit SharedArray(std::size_t bytes) : bytes_(bytes), memory_(bytes + guard_bytes, 0xFF) {}
  SharedArray(const SharedArray&) = delete;
  SharedArray& operator=(const SharedArray&) = delete;
  ~SharedArray() {
    if (std::any_of(memory_.data() + bytes_, memory_.data() + memory_.size(),
                    [](auto byte) { return byte != 0xFF; }))
      fail("a write past the end of shared memory");
  }
  void* data() { return memory_.data(); }
  std::size_t size() const { return bytes_; }
  bool holds(const void* address) const {
    return address >= memory_.data() && address < &memory_[bytes_];
  }

 private:
  static constexpr std::size_t guard_bytes = 256;
  std::size_t bytes_;
  std::vector<std::uint8_t> memory_;
};

std::deque<Thread> threads;
Thread* current = nullptr;
const std::function<void()>* current_kernel = nullptr;
std::map<const void*, SharedArray> shared_arrays;
SharedArray* current_dynamic_shared = nullptr;

void pause_as(State state) {
  current->state = state;
  current->fiber.suspend();
}

void thread_body() {
  for (;; pause_as(State::done)) {
    (*current_kernel)();
    current->copies.clear();
  }
}

void run_warp(std::size_t first) {
  const std::vector<std::size_t> order = turns(warp_size);
  Thread* lanes[warp_size];
  for (int lane = 0; lane < warp_size; ++lane) lanes[lane] = &threads[first + lane];
  for (;;) {
    void* operands[warp_size];
    int waiting = 0;
    for (const std::size_t lane : order) {
      current = lanes[lane];
      thread_index.x = first + lane;
      if (current->state == State::ready) current->fiber.resume();
      operands[lane] = current->operand;
      waiting += current->state == State::in_collective ? 1 : 0;
    }
    if (settings.audit) audit_warp();
    if (waiting == 0) return;
    for (Thread* lane : lanes) {
      if (lane->state != State::in_collective || lane->complete != lanes[0]->complete)
        fail("only part of a warp reached a shuffle, vote or mma");
      lane->state = State::ready;
    }
    lanes[0]->complete(operands);
  }
}

void run_block(const Launch& launch) {
  SharedArray dynamic(launch.shared_bytes);
  current_dynamic_shared = &dynamic;
  const auto begin = threads.begin(), end = begin + launch.threads.x;
  for (State released = State::done;
       std::any_of(begin, end, [&](const Thread& t) { return t.state == released; });
       released = State::at_barrier) {
    std::for_each(begin, end,
                  [&](Thread& t) { t.state = t.state == released ? State::ready : t.state; });
    for (const std::size_t warp : turns(launch.threads.x / warp_size)) run_warp(warp * warp_size);
  }
  shared_arrays.clear();
  current_dynamic_shared = nullptr;
  end_warpgroups();
}

}  // namespace

std::vector<std::size_t> turns(std::size_t count) {
  static std::mt19937 generator(1);
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (settings.order == Order::reverse) std::ranges::reverse(order);
  if (settings.order == Order::random) std::ranges::shuffle(order, generator);
  return order;
}

void fail(const std::string& reason) {
  std::cerr << "emulated GPU: " << reason << " (block " << block_index.x << ", thread "
            << thread_index.x << ")\n";
  std::abort();
}

void run_grid(const Launch& launch, const std::function<void()>& kernel) {
  if (launch.threads.count() != launch.threads.x || launch.threads.x % warp_size != 0)
    fail("only one-dimensional blocks of whole warps are emulated");
  while (threads.size() < launch.threads.x) threads.emplace_back();
  current_kernel = &kernel;
  grid_size = launch.blocks;
  block_size = launch.threads;
  thread_index = {0, 0, 0};
  for (const std::size_t block : turns(grid_size.count())) {
    block_index = {block % grid_size.x, block / grid_size.x % grid_size.y,
                   block / grid_size.x / grid_size.y};
    run_block(launch);
  }
}

void barrier() { pause_as(State::at_barrier); }

void collective(void* mine, void (*complete)(void* const*)) {
  current->operand = mine;
  current->complete = complete;
  pause_as(State::in_collective);
}

void* shared_array(const void* key, std::size_t bytes) {
  return shared_arrays.try_emplace(key, bytes).first->second.data();
}

void* dynamic_shared() { return current_dynamic_shared->data(); }
std::size_t dynamic_shared_bytes() { return current_dynamic_shared->size(); }

bool is_shared(const void* address) {
  return current_dynamic_shared->holds(address) ||
         std::ranges::any_of(shared_arrays,
                             [&](const auto& entry) { return entry.second.holds(address); });
}

void start_copy(void* to, const void* from, std::size_t bytes, bool valid) {
  require_aligned(to, bytes);
  require_aligned(from, bytes);
  std::memset(to, 0xFF, bytes);
  current->copies.push_back({to, valid ? from : nullptr, bytes, current->groups});
}

void commit_copies() { ++current->groups; }

void wait_for_copies(int pending) {
  for (auto& copies = current->copies;
       !copies.empty() && copies.front().group < current->groups - pending; copies.pop_front()) {
    const Copy& copy = copies.front();
    copy.from ? std::memcpy(copy.to, copy.from, copy.bytes) : std::memset(copy.to, 0, copy.bytes);
    note_arrival(copy.to);
  }
}

void require_aligned(const void* address, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0)
    fail("a misaligned access of " + std::to_string(bytes) + " bytes");
}

}  // namespace simt
