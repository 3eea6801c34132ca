#include "kernels/host_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <memory>

namespace parsimony {
namespace {

constexpr std::size_t huge_page = 2 << 20;

struct HeldBytes {
  std::size_t addresses = 0, resident = 0, data = 0;
};

std::size_t least_room(const HeldBytes& held) {
  rlimit addresses{}, data{};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const std::size_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto room = [](std::size_t limit, std::size_t used) {
    return limit - std::min(limit, used);
  };
  return std::min({room(std::min(physical, cgroup_memory_limit()), held.resident),
                   room(addresses.rlim_cur, held.addresses), room(data.rlim_cur, held.data)});
}

}  // namespace

// Streaming through small pages keeps missing the TLB, so the whole huge pages within an array are
// asked for as such. That holds no memory beyond the array.
void* allocate_host(std::size_t bytes) {
  void* const memory = ::operator new (bytes, std::align_val_t{64});
  if (void* inner = memory; std::align(huge_page, huge_page, inner, bytes))
    madvise(inner, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return memory;
}

void clear_host(void* memory, std::size_t bytes) {
  void* inner = memory;
  std::size_t rest = bytes;
  if (!std::align(huge_page, huge_page, inner, rest) ||
      madvise(inner, rest / huge_page * huge_page, MADV_DONTNEED) != 0)
    return void(std::memset(memory, 0, bytes));
  std::memset(memory, 0, bytes - rest);
  std::memset(static_cast<char*>(memory) + bytes - rest % huge_page, 0, rest % huge_page);
}

std::size_t cgroup_memory_limit(const std::filesystem::path& root) {
  std::size_t least = SIZE_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && controllers.find("memory") == std::string::npos) continue;
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : "." / std::filesystem::path(path).relative_path()) {
      folder /= part;
      std::size_t limit = 0;  // "max" reads as no number
      if (std::ifstream(folder / (unified ? "memory.max" : "memory.limit_in_bytes")) >> limit)
        least = std::min(least, limit);
    }
  }
  return least;
}

std::size_t host_memory_limit() { return least_room({}); }

std::size_t resident_bytes() {
  std::size_t addresses = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> addresses >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::size_t host_memory_left() {
  std::size_t addresses = 0, resident = 0, shared = 0, unused = 0, data = 0;
  std::ifstream("/proc/self/statm") >> addresses >> resident >> shared >> unused >> unused >> data;
  const std::size_t page = sysconf(_SC_PAGESIZE);
  return least_room({addresses * page, (resident - shared) * page, data * page});
}

}  // namespace parsimony
