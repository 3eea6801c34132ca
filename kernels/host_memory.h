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

// The machine's memory, or `ulimit -v` if that is less.
inline std::size_t host_memory_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<std::size_t>(limit.rlim_cur, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace parsimony
