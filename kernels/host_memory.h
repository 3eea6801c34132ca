// Cache-line-aligned host memory.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <new>

namespace parsimony {

inline void* allocate_host(std::size_t bytes) {
  return ::operator new (bytes, std::align_val_t{64});
}
inline void release_host(void* memory) { ::operator delete (memory, std::align_val_t{64}); }

// The machine's memory, or `ulimit -v` or `-d` if that is less.
inline std::size_t host_memory_limit() {
  rlimit addresses{}, data{};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const std::size_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min<std::size_t>({physical, addresses.rlim_cur, data.rlim_cur});
}

}  // namespace parsimony
