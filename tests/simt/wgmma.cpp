// wgmma on TF32 and bfloat16, from the PTX manual: descriptors, the 128-byte swizzle, and
// asynchrony.
//
// Each warp works out its own 16 rows. Its sums are NaN until it waits for them. It stops the
// program if an operand changes before then, or was copied and never published.
#include <cstring>
#include <map>
#include <span>

#include "kernels/cuda/product/wgmma_ptx.cuh"

namespace {

using parsimony::cuda::WgmmaFactors;

// Dynamic shared memory follows a kernel's other arrays, so it is no multiple of 1024.
constexpr std::uint32_t first_address = 1024 + 528;

struct Cell {
  const char* place;
  char bytes[16];
};

struct Warp {
  bool begun = false, committed = true;
  std::map<float*, std::vector<float>> sums;  // by each lane's registers
  std::vector<Cell> operands;
  std::vector<std::size_t> group_ends;  // in `operands`
};

struct Issue {
  float* c;
  int columns;
  const std::uint32_t* a_registers;
  std::uint64_t a, b;
  WgmmaFactors factors;
};

Warp warps[32];
std::vector<std::uint32_t> arrived[1024];  // each thread's cells, until it publishes them
std::vector<bool> unpublished(1 << 14);

Warp& my_warp() { return warps[simt::thread_index.x / simt::warp_size]; }

float cut(std::uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFU); }

// The swizzle works on the address itself: bits 7 to 9 flip bits 4 to 6.
const char* read_cell(std::uint32_t address) {
  address ^= (address >> 7 & 7) << 4;
  if (address < first_address || address - first_address + 16 > simt::dynamic_shared_bytes())
    simt::fail("a wgmma operand outside shared memory");
  if (unpublished[address / 16]) simt::fail("wgmma reads a copy that was not published");
  Cell& cell = my_warp().operands.emplace_back();
  cell.place = static_cast<char*>(simt::dynamic_shared()) + (address - first_address);
  std::memcpy(cell.bytes, cell.place, 16);
  return cell.place;
}

// Some rows or columns of an operand go to to[outer * outer_step + depth * depth_step].
struct Destination {
  int first, count;
  float* to;
  int outer_step, depth_step;
};

void read_operand(std::uint64_t descriptor, WgmmaFactors factors, const Destination& into) {
  if (descriptor >> 62 != 1 || (descriptor >> 49 & 7) != 0)
    simt::fail("only the 128-byte swizzle with no base offset is emulated");
  const auto field = [&](int bit) { return static_cast<int>(descriptor >> bit & 0x3FFF) << 4; };
  const int start = field(0), leading = field(16), stride = field(32),
            per_cell = factors == WgmmaFactors::tf32 ? 4 : 8;
  const bool transposed = factors == WgmmaFactors::transposed_bf16;
  for (int n = 0; n < 2 * into.count; ++n) {
    const int i = transposed ? n / 16 * 8 : n / 2, depth = transposed ? n % 16 : n % 2 * per_cell,
              outer = into.first + i;
    const char* const cell =
        read_cell(start + (transposed ? outer / 64 * leading + outer % 64 * 2 + depth / 8 * stride +
                                            depth % 8 * 128
                                      : outer / 8 * stride + outer % 8 * 128 + n % 2 * 16));
    std::uint32_t words[4];
    std::memcpy(words, cell, 16);
    float* const to = into.to + i * into.outer_step + depth * into.depth_step;
    for (int j = 0; j < per_cell; ++j)
      to[j * (transposed ? into.outer_step : into.depth_step)] =
          cut(per_cell == 4 ? words[j] : words[j / 2] >> j % 2 * 16 << 16);
  }
}

void issue(void* const* lanes) {
  const auto of = [&](int lane) { return *static_cast<Issue*>(lanes[lane]); };
  const Issue first = of(0);
  Warp& warp = my_warp();
  if (!warp.begun) simt::fail("wgmma without a fence before it");
  warp.committed = false;
  const int depths = first.factors == WgmmaFactors::tf32 ? 8 : 16;
  float a[16][16], b[16][256], product[16][256];
  for (int lane = 0; lane < simt::warp_size; ++lane) {
    if (of(lane).a != first.a || of(lane).b != first.b)
      simt::fail("lanes differ in their descriptors");
    for (int i = 0; first.a_registers && i < 4; ++i)
      a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = cut(of(lane).a_registers[i]);
  }
  const int first_row = static_cast<int>(simt::thread_index.x) / simt::warp_size % 4 * 16;
  if (!first.a_registers) read_operand(first.a, first.factors, {first_row, 16, &a[0][0], 16, 1});
  read_operand(first.b, first.factors, {0, first.columns, &b[0][0], 1, 256});
  for (int row = 0; row < 16; ++row) {
    std::fill_n(product[row], first.columns, 0);
    for (int depth = 0; depth < depths; ++depth) {
      for (int column = 0; column < first.columns; ++column)
        product[row][column] += a[row][depth] * b[depth][column];
    }
  }
  for (int lane = 0; lane < simt::warp_size; ++lane) {
    float* const c = of(lane).c;
    std::vector<float>& sums = warp.sums.try_emplace(c, c, c + first.columns / 2).first->second;
    for (int i = 0; i < first.columns / 2; ++i) {
      sums[i] += product[lane / 4 + i % 4 / 2 * 8][i / 4 * 8 + lane % 4 * 2 + i % 2];
      c[i] = NAN;
    }
  }
}

void finish(void* const* lanes) {
  Warp& warp = my_warp();
  const std::size_t pending = *static_cast<int*>(lanes[0]);
  if (!warp.committed || warp.group_ends.size() <= pending) return;
  const auto ends = warp.group_ends.end() - static_cast<std::ptrdiff_t>(pending);
  const std::size_t finished = ends[-1];
  for (const Cell& cell : std::span(warp.operands).first(finished)) {
    if (std::memcmp(cell.place, cell.bytes, 16) != 0)
      simt::fail("a wgmma operand changed while it was being read");
  }
  warp.operands.erase(warp.operands.begin(),
                      warp.operands.begin() + static_cast<std::ptrdiff_t>(finished));
  warp.group_ends.erase(warp.group_ends.begin(), ends);
  for (std::size_t& end : warp.group_ends) end -= finished;
  if (pending > 0) return;
  for (const auto& [c, sums] : warp.sums) std::ranges::copy(sums, c);
  warp = {};
}

}  // namespace

void simt::note_arrival(const void* to) {
  const auto offset = static_cast<const char*>(to) - static_cast<char*>(dynamic_shared());
  if (settings.capability != 90 || offset < 0 ||
      offset >= static_cast<long>(dynamic_shared_bytes()))
    return;
  unpublished[arrived[thread_index.x].emplace_back((first_address + offset) / 16)] = true;
}

void simt::end_warpgroups() {
  for (unsigned thread = 0; thread < block_size.x; ++thread) {
    for (const std::uint32_t cell : arrived[thread]) unpublished[cell] = false;
    arrived[thread].clear();
  }
  for (unsigned warp = 0; warp < block_size.x / warp_size; ++warp) warps[warp] = {};
}

namespace parsimony::cuda {

std::uint32_t shared_address(const void* pointer) {
  return first_address +
         (static_cast<const char*>(pointer) - static_cast<char*>(simt::dynamic_shared()));
}

void publish_to_wgmma() {
  for (const std::uint32_t cell : arrived[simt::thread_index.x]) unpublished[cell] = false;
  arrived[simt::thread_index.x].clear();
}

void begin_wgmma() {
  simt::collective(nullptr, [](void* const*) { my_warp().begun = true; });
}
void commit_wgmma() {
  simt::collective(nullptr, [](void* const*) {
    my_warp().committed = true;
    my_warp().group_ends.push_back(my_warp().operands.size());
  });
}
void wait_for_wgmma_groups(int pending) { simt::collective(&pending, finish); }

void start_wgmma(float* c, int columns, const std::uint32_t* a_registers, std::uint64_t a,
                 std::uint64_t b, WgmmaFactors factors) {
  if (!compiled_with_wgmma()) simt::fail("wgmma on a card that has none");
  Issue mine{c, columns, a_registers, a, b, factors};
  simt::collective(&mine, issue);
}

}  // namespace parsimony::cuda
