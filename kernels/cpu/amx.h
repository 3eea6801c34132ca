// Intel's matrix unit, AMX. It has eight tiles of 16 lines of 64 bytes, and one instruction adds
// the product of two tiles of bfloat16 pairs to a tile of float32 sums. Its operands lie exactly as
// those of vdpbf16ps do, so it takes the buffers of packed_product.h.
#pragma once

#include <span>

#include "kernels/cpu/product.h"

namespace parsimony::cpu {

inline constexpr int amx_side = 16;

// The first call asks Linux for the use of the tiles.
bool has_amx();

// Sets this thread's tiles up until the end of the scope, if they are `wanted`.
class AmxTiles {
 public:
  explicit AmxTiles(bool wanted);
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;
  ~AmxTiles();

 private:
  bool wanted_;
};

// 16 rows of a product from `row` on, or 32 if there are more, by 32 columns. The steps are a
// multiple of 16. It asks for the cache lines `ahead` as it goes.
void multiply_by_amx(const PackedProduct& p, int a_pitch, int row,
                     std::span<const char* const> ahead);

}  // namespace parsimony::cpu
