// Runs CUDA kernels on the CPU, one fiber per thread, and fails where a GPU would or might.
// The headers in include/ put this behind CUDA's names. See docs/testing.md.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace simt {

inline constexpr int warp_size = 32;

struct Dim3 {
  unsigned x, y, z;

  Dim3(std::size_t x = 1, std::size_t y = 1, std::size_t z = 1) : x(x), y(y), z(z) {}
  std::size_t count() const { return std::size_t{x} * y * z; }
};

struct Launch {
  Dim3 blocks, threads;
  std::size_t shared_bytes;
};

// In which order a graph's ready nodes, blocks, warps and lanes take their turns.
enum class Order { forward, reverse, random };

// What the warps' accesses would cost, beside the least that their bytes could.
struct Traffic {
  std::size_t bank_cycles = 0, least_bank_cycles = 0;  // in shared memory
  std::size_t sector_bytes = 0, stored_bytes = 0;      // of stores to device memory
};

enum class Plant { nothing, wrong, idle, fault, crash };

struct Settings {
  Order order = Order::forward;
  int multiprocessors = 4;  // few, so that small tests reach the paths for large problems
  int capability = 90;      // 75 runs the plain fallbacks in 64 KiB, and only 90 has wgmma
  int newest_code = 90;     // of the build's architectures, which a newer card has to make do with
  // If set, vector accesses and copies are counted here.
  Traffic* audit = nullptr;
  // If set, launches are listed here instead of run, and new memory is left untouched.
  std::vector<Launch>* dry_run = nullptr;
  // As after a kernel's bad address: every wait fails.
  bool faulted = false;
  // Spoils the kernels that are launched in a profiler's range whose name starts with `victim`.
  Plant plant = Plant::nothing;
  std::string victim = {};
};
inline Settings settings;

inline int code_version() { return std::min(settings.capability, settings.newest_code); }
// The profiler's open ranges.
inline thread_local std::vector<std::string> ranges;

// Prints the reason and aborts.
[[noreturn]] void fail(const std::string& reason);

// Device memory: NaN-filled under 32 MiB, ending at a guard page, and inaccessible unless an Access
// exists.
void* allocate(std::size_t bytes);
bool release(void* memory);
class Access {
 public:
  Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();
};

// Runs `work`, which has access already, and spoils the last word that it changes in each
// allocation.
void spoil_result_of(const std::function<void()>& work);

// Runs `work` with access to device memory: now or, during a capture, at each replay.
void enqueue(const std::function<void()>& work);
bool capturing();
// 0..count-1, in the order of `settings`.
std::vector<std::size_t> turns(std::size_t count);

// Runs `kernel` once for each thread.
void run_grid(const Launch& launch, const std::function<void()>& kernel);

// The rest is for a running thread.
inline Dim3 thread_index, block_index, block_size, grid_size;

void barrier();
// Waits for the whole warp, and has complete(every lane's `mine`) called once.
void collective(void* mine, void (*complete)(void* const* lanes));
// The block's array called `key`: its own NaN-filled allocation.
void* shared_array(const void* key, std::size_t bytes);
void* dynamic_shared();
std::size_t dynamic_shared_bytes();
bool is_shared(const void* address);

// The destination is NaN from the start of a copy until it is waited for.
void start_copy(void* to, const void* from, std::size_t bytes, bool valid);
void commit_copies();
void wait_for_copies(int pending);

// A line of source, by default the caller's.
struct Place {
  const char* file;
  int line;

  explicit Place(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}
};

// Tells the audit of an access. Lanes that are at the same `place` for the same time are together.
void note_access(const void* address, std::size_t bytes, bool is_store, Place place);
// Adds up what a warp has done since it last came together.
void audit_warp();

// For wgmma.cpp: a copy has arrived, and a block has ended.
void note_arrival(const void* to);
void end_warpgroups();

void require_aligned(const void* address, std::size_t bytes);

}  // namespace simt
