#include "kernels/cpu/amx.h"

#include <stdexcept>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace parsimony::cpu {
namespace {

// GCC's intrinsics do not tell the compiler which memory these touch.
template <int Tile>
void load_tile(const float* from, Index pitch) {
  asm volatile("tileloadd (%0,%1,4), %%tmm%c2" ::"r"(from), "r"(pitch), "i"(Tile) : "memory");
}
// For the operand that passes by, so that the other stays in L1.
template <int Tile>
void stream_tile(const float* from, Index pitch) {
  asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" ::"r"(from), "r"(pitch), "i"(Tile) : "memory");
}
template <int Tile>
void store_tile(float* to, Index pitch) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,4)" ::"r"(to), "r"(pitch), "i"(Tile) : "memory");
}
template <int Tile>
void start_sums(const float* from, Index pitch, Write write) {
  if (write == Write::accumulate) return load_tile<Tile>(from, pitch);
  asm volatile("tilezero %%tmm%c0" ::"i"(Tile));
}
template <int Sums, int A, int B>
void add_tile_product() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(Sums), "i"(A), "i"(B));
}

// Tiles 0 to 3 are sums, 4 and 5 are of a, and 6 and 7 of b.
template <bool Tall>
void multiply_tiles(const PackedProduct& p, Index a_pitch, int row,
                    std::span<const char* const> ahead) {
  const Index b_pitch = p.b_pitch, c_pitch = p.c_pitch;
  const float *a = p.a + row * a_pitch, *b = p.b;
  float *const top = p.c + row * c_pitch, *const bottom = top + amx_side * c_pitch;
  start_sums<0>(top, c_pitch, p.write);
  start_sums<1>(top + amx_side, c_pitch, p.write);
  if (Tall) start_sums<2>(bottom, c_pitch, p.write);
  if (Tall) start_sums<3>(bottom + amx_side, c_pitch, p.write);
  const int turns = p.steps / amx_side;
  const std::size_t lines_a_turn =
      std::min<std::size_t>(ceil_div<std::size_t>(ahead.size(), std::max(turns, 1)), 16);
  for (int turn = 0; turn < turns; ++turn, a += amx_side, b += amx_side * b_pitch) {
    stream_tile<4>(a, a_pitch);
    load_tile<6>(b, b_pitch);
    add_tile_product<0, 4, 6>();
    load_tile<7>(b + amx_side, b_pitch);
    add_tile_product<1, 4, 7>();
    if (Tall) {
      stream_tile<5>(a + amx_side * a_pitch, a_pitch);
      add_tile_product<2, 5, 6>();
      add_tile_product<3, 5, 7>();
    }
    const std::size_t count = std::min(lines_a_turn, ahead.size());
    for (const char* line : ahead.first(count)) __builtin_prefetch(line, 0, 2);
    ahead = ahead.subspan(count);
  }
  store_tile<0>(top, c_pitch);
  store_tile<1>(top + amx_side, c_pitch);
  if (Tall) store_tile<2>(bottom, c_pitch);
  if (Tall) store_tile<3>(bottom + amx_side, c_pitch);
}

}  // namespace

bool has_amx() {
  static const bool granted = [] {
    constexpr unsigned amx_bf16 = 1U << 22, amx_tile = 1U << 24;
    constexpr int request_permission = 0x1023, tile_data = 18;
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & amx_bf16) != 0 &&
           (edx & amx_tile) != 0 && syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  }();
  return granted && has_pair_products();
}

AmxTiles::AmxTiles(bool wanted) : wanted_(wanted) {
  struct alignas(64) Configuration {
    std::uint8_t palette = 1, reserved[15] = {};
    std::uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t lines[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Configuration whole_tiles;
  if (wanted_) asm volatile("ldtilecfg %0" ::"m"(whole_tiles));
}

AmxTiles::~AmxTiles() {
  if (wanted_) asm volatile("tilerelease");
}

void multiply_by_amx(const PackedProduct& p, int a_pitch, int row,
                     std::span<const char* const> ahead) {
  (p.rows - row > amx_side ? multiply_tiles<true> : multiply_tiles<false>)(p, a_pitch, row, ahead);
}

}  // namespace parsimony::cpu
#else
namespace parsimony::cpu {

bool has_amx() { return false; }
AmxTiles::AmxTiles(bool wanted) : wanted_(wanted) {}
AmxTiles::~AmxTiles() = default;
void multiply_by_amx(const PackedProduct&, int, int, std::span<const char* const>) {
  throw std::logic_error("only x86-64 has AMX");
}

}  // namespace parsimony::cpu
#endif
