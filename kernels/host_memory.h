// Cache-line-aligned host memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <new>

namespace parsimony {

void* allocate_host(std::size_t bytes);
// Large stretches go back to the system, so zeros that are never touched take no memory.
void clear_host(void* memory, std::size_t bytes);
inline void release_host(void* memory) { ::operator delete (memory, std::align_val_t{64}); }

// The least of the machine's memory, `ulimit -v` and `-d`, and a container's or Slurm job's limit.
std::size_t host_memory_limit();
// The same, less what this process already holds.
std::size_t host_memory_left();
// What this process holds now, with its libraries.
std::size_t resident_bytes();

// The lowest limit on this process's control groups or those above them. `root` is / but in tests.
std::size_t cgroup_memory_limit(const std::filesystem::path& root = "/");

}  // namespace parsimony
