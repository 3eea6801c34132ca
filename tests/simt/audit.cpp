// Counts what a warp's vector accesses and copies would cost on a GPU: bank conflicts in shared
// memory, and partly written sectors in device memory.
#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "tests/simt/simt.h"

namespace simt {
namespace {

struct Instruction {
  std::size_t bytes = 0;
  bool is_shared = false;
  std::map<int, std::uintptr_t> addresses;  // by lane
};

using Site = std::tuple<const char*, int, std::size_t>;
std::map<std::pair<Site, int>, Instruction> instructions;  // and which time round
std::map<std::pair<Site, int>, int> visits;                // and which lane

// Shared memory serves 128 bytes' worth of lanes at a time, and each bank one word in a cycle.
void count_banks(const Instruction& instruction, Traffic& traffic) {
  const int together = 128 / static_cast<int>(std::max<std::size_t>(instruction.bytes, 4));
  std::map<int, std::map<int, std::set<std::uintptr_t>>> words;
  for (const auto& [lane, address] : instruction.addresses) {
    for (std::uintptr_t word = address / 4; 4 * word < address + instruction.bytes; ++word)
      words[lane / together][static_cast<int>(word % 32)].insert(word);
  }
  for (const auto& [phase, banks] : words) {
    std::size_t cycles = 0;
    for (const auto& [bank, different] : banks) cycles = std::max(cycles, different.size());
    traffic.bank_cycles += cycles;
    ++traffic.least_bank_cycles;
  }
}

void count_sectors(const Instruction& instruction, Traffic& traffic) {
  std::set<std::uintptr_t> sectors;
  for (const auto& [lane, address] : instruction.addresses) sectors.insert(address / 32);
  traffic.sector_bytes += 32 * sectors.size();
  traffic.stored_bytes += instruction.bytes * instruction.addresses.size();
}

}  // namespace

void note_access(const void* address, std::size_t bytes, bool is_store, Place place) {
  const bool shared = is_shared(address);
  if (!shared && !is_store) return;
  const Site site{place.file, place.line, bytes};
  const int lane = static_cast<int>(thread_index.x) % warp_size;
  Instruction& instruction = instructions[{site, visits[{site, lane}]++}];
  instruction.bytes = bytes;
  instruction.is_shared = shared;
  instruction.addresses[lane] = reinterpret_cast<std::uintptr_t>(address);
}

void audit_warp() {
  for (const auto& [key, instruction] : instructions)
    (instruction.is_shared ? count_banks : count_sectors)(instruction, *settings.audit);
  instructions.clear();
  visits.clear();
}

}  // namespace simt
