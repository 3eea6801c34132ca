// The tiles that a product can be cut into, and the rule that picks one.
#pragma once

#include "kernels/cuda/product/tile_product.cuh"

namespace parsimony::cuda {

struct TileKind {
  Multiplier multiplier;
  int rows, columns;
  bool overlapped = false;  // see wgmma_tile.cuh; only a plan chooses it

  bool operator==(const TileKind&) const = default;
};

struct Tiling {
  TileKind tile;
  Parts parts = Parts::estimated;

  std::string name() const {
    return name_of(tile.multiplier) + "-" + std::to_string(tile.rows) + "x" +
           std::to_string(tile.columns) + (tile.overlapped ? "-overlapped" : "") + suffix_of(parts);
  }
};

// It needs no tensor cores, and has float32 accuracy.
inline constexpr TileKind general_tile{Multiplier::fma, 128, 64};

struct ProductSize {
  int groups, rows, columns, depth;

  PARSIMONY_HD Index size() const { return Index{groups} * rows * columns; }
  Index tiles(const TileKind& tile) const {
    return Index{groups} * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns);
  }
};

// The width that wastes least. In three passes a stage has three times the arithmetic for its
// loads, so the narrow tile is enough.
inline int usual_width(Multiplier multiplier, int columns) {
  if (multiplier == Multiplier::wgmma)
    return columns <= 64 ? 64 : round_up(columns, 96) < round_up(columns, 128) ? 96 : 128;
  if (multiplier == Multiplier::three_pass || columns <= 32) return 32;
  return columns <= 64 ? 64 : 128;
}

// wgmma also needs both operands in aligned fours, which is the caller's to check.
inline Fit fit_of(const Tiling& tiling, const Context& context, const ProductSize& p) {
  const auto& [multiplier, rows, columns, overlapped] = tiling.tile;
  const bool usual = columns == usual_width(multiplier, p.columns);
  if (!can_multiply_by(multiplier, context) || (!usual && columns >= 2 * p.columns)) return Fit::no;
  // Without tensor cores FMAs are all there is. With them they are only a last resort.
  if (multiplier == Multiplier::fma && context.has_tf32_mma())
    return fit_if(usual && tiling.parts == Parts::estimated);
  if (multiplier == Multiplier::wgmma && (p.columns < 48 || p.rows < 128)) return Fit::no;
  if (tiling.parts != Parts::estimated)
    return fit_if(usual && may_split(context, p.tiles(tiling.tile), p.depth), false);
  if (multiplier != Multiplier::wgmma) return fit_if(true, usual);
  return fit_if(true, usual && rows == 256 && !overlapped && 1.0 * p.size() * p.depth >= 1.6e7);
}

// Each kind of tile with each split. The general tile with the estimated one is the last.
template <std::size_t Count>
std::vector<Tiling> tilings_of(const std::array<TileKind, Count>& kinds) {
  std::vector<Tiling> all;
  for (const TileKind& kind : kinds) {
    for (const Parts parts : {Parts::more, Parts::fewer, Parts::estimated})
      all.push_back({kind, parts});
  }
  return all;
}

}  // namespace parsimony::cuda
