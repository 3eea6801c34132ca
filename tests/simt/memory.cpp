// Device memory. Each allocation has its own pages, which the host cannot touch between kernels.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/simt/simt.h"

namespace simt {
namespace {

// guard page | padding | the allocation | under 16 bytes of padding | guard page
struct Mapping {
  char *pages, *begin, *end, *pages_end;

  void protect(int protection) const { mprotect(pages, pages_end - pages, protection); }
};

const std::size_t page = sysconf(_SC_PAGESIZE);
constexpr int unfilled_bytes = 32 << 20;
constexpr char filling = '\xFF';
std::map<void*, Mapping> mappings;

}  // namespace

void* allocate(std::size_t bytes) {
  const std::size_t aligned = (bytes + 15) / 16 * 16, length = (aligned + page - 1) / page * page;
  void* const mapped = mmap(nullptr, length + 2 * page, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char *const pages = static_cast<char*>(mapped) + page, *const begin = pages + length - aligned;
  const Mapping mapping{pages, begin, begin + bytes, pages + length};
  mapping.protect(PROT_READ | PROT_WRITE);
  // Filling cuBLAS's workspace for every context would take most of the tests' time.
  std::fill(settings.dry_run || bytes >= unfilled_bytes ? mapping.end : pages, mapping.pages_end,
            filling);
  mapping.protect(PROT_NONE);
  return mappings.emplace(begin, mapping).first->first;
}

bool release(void* memory) {
  const auto node = mappings.extract(memory);
  if (node)
    munmap(node.mapped().pages - page, node.mapped().pages_end - node.mapped().pages + 2 * page);
  return !node.empty();
}

void spoil_result_of(const std::function<void()>& work) {
  std::map<char*, std::vector<char>> before;
  for (const auto& [address, mapping] : mappings) {
    if (mapping.end - mapping.begin < unfilled_bytes)
      before[mapping.begin] = {mapping.begin, mapping.end};
  }
  work();
  for (const auto& [now, old] : before) {
    std::size_t end = old.size() / 4 * 4;
    while (end > 0 && now[end - 1] == old[end - 1]) --end;
    if (end > 0) now[(end - 1) | 3] ^= 0x40;  // a float's exponent, or far up in an integer
  }
}

Access::Access() {
  for (const auto& [address, mapping] : mappings) {
    mapping.protect(PROT_READ | PROT_WRITE);
    ASAN_POISON_MEMORY_REGION(mapping.pages, mapping.begin - mapping.pages);
    ASAN_POISON_MEMORY_REGION(mapping.end, mapping.pages_end - mapping.end);
  }
}

Access::~Access() {
  for (const auto& [address, mapping] : mappings) {
    ASAN_UNPOISON_MEMORY_REGION(mapping.pages, mapping.begin - mapping.pages);
    ASAN_UNPOISON_MEMORY_REGION(mapping.end, mapping.pages_end - mapping.end);
    if (std::any_of(mapping.end, mapping.pages_end, [](char byte) { return byte != filling; }))
      fail("a write past the end of device memory");
    mapping.protect(PROT_NONE);
  }
}

}  // namespace simt
