// Convolution as implicit GEMM, in NHWC with weights in filter, row, column, channel order.
//
//   forward           y[pixel, f]     = sum_tap     patches[pixel, tap] * weight[f, tap]
//   input gradient    dx[pixel, c]    = sum_(r,s,f) dy[pixel - (r, s), f] * weight[f, r, s, c]
//   weight gradient   dweight[f, tap] = sum_pixel   patches[pixel, tap] * dy[pixel, f]
//
// This file sets up the products. tile_product.cuh and wgmma_tile.cuh say what blocks and threads
// do.
#include "kernels/cuda/conv/implicit_gemm.cuh"

#include "kernels/cuda/conv/conv_sources.cuh"

namespace parsimony::cuda {

inline constexpr std::array wgmma_conv_tiles = {
    TileKind{Multiplier::wgmma, 256, 128}, TileKind{Multiplier::wgmma, 256, 96},
    TileKind{Multiplier::wgmma, 256, 64}, TileKind{Multiplier::wgmma, 128, 128}};
// A weight gradient's patches go through registers, which rules these out.
inline constexpr std::array overlapped_conv_tiles = {TileKind{Multiplier::wgmma, 256, 128, true}};
inline constexpr std::array other_conv_tiles = {TileKind{Multiplier::mma, 128, 128},
                                                TileKind{Multiplier::mma, 128, 64},
                                                TileKind{Multiplier::mma, 128, 32},
                                                TileKind{Multiplier::three_pass, 128, 32},
                                                TileKind{Multiplier::fma, 128, 128},
                                                TileKind{Multiplier::fma, 128, 32},
                                                general_tile};

std::vector<Tiling> conv_tilings(bool with_overlapped) {
  std::vector<Tiling> all = tilings_of(wgmma_conv_tiles);
  if (with_overlapped)
    std::ranges::copy(tilings_of(overlapped_conv_tiles), std::back_inserter(all));
  std::ranges::copy(tilings_of(other_conv_tiles), std::back_inserter(all));
  return all;
}

inline bool on_wgmma(const Tiling& tiling) { return tiling.tile.multiplier == Multiplier::wgmma; }

// output[pixel, column] = sum_tap patches[pixel, tap] * weight[column, tap], in each group.
void correlate(Context& context, const Tiling& tiling, const Patches& patches, const float* weight,
               int groups, const ImageOutput& output) {
  const int columns = output.group_channels, depth = patches.tap_count;
  const Product<SumOverCells<Patches>, SumOverCells<Matrix>, ImageOutput> p{
      {groups, patches.pixel_count, columns, depth},
      {patches},
      {Matrix::of(weight, columns, depth, depth, columns * depth)},
      output};
  if (tiling.tile.overlapped) return multiply<overlapped_conv_tiles>(context, p, tiling);
  on_wgmma(tiling) ? multiply<wgmma_conv_tiles>(context, p, tiling)
                   : multiply<other_conv_tiles>(context, p, tiling);
}

Fit fit_of(const Tiling& tiling, const Context& context, const ConvForward& op) {
  const ConvShape& s = op.shape;
  if (on_wgmma(tiling) && !packs_of_four(s.group_channels(), op.x, op.weight)) return Fit::no;
  return fit_of(tiling, context, product_size(op));
}

void run_tiled(const Tiling& tiling, Context& context, const ConvForward& op) {
  const ConvShape& s = op.shape;
  correlate(context, tiling, Patches(s, op.x), op.weight, s.groups, output_of<ImageOutput>(op));
}

Fit fit_of(const Tiling& tiling, const Context& context, const ConvInputGradient& op) {
  const ConvShape& s = op.shape;
  if (on_wgmma(tiling) && !packs_of_four(s.group_filters(), op.dy)) return Fit::no;
  return fit_of(tiling, context, product_size(op));
}

void run_tiled(const Tiling& tiling, Context& context, const ConvInputGradient& op) {
  const ConvShape& s = op.shape;
  for_each_phase<ImageOutput>(
      context, op, op.dy, s.group_filters(),
      [&](const Patches& patches, const float* weights, const ImageOutput& output) {
        correlate(context, tiling, patches, weights, s.groups, output);
      });
}

Fit fit_of(const Tiling& tiling, const Context& context, const ConvWeightGradient& op) {
  if (on_wgmma(tiling) &&
      !packs_of_four(op.shape.group_channels() | op.shape.output_pixels(), op.x))
    return Fit::no;
  return fit_of(tiling, context, product_size(op));
}

void run_tiled(const Tiling& tiling, Context& context, const ConvWeightGradient& op) {
  const ConvShape& s = op.shape;
  const int filters = s.group_filters(), pixels = s.output_pixels();
  const SumOverLines<Patches> patches{
      Patches(s, op.x, op.dbias ? context.constants()->ones : nullptr)};
  const WeightOutput output{op.dweight, op.dbias, s.patch(), filters};
  if (!on_wgmma(tiling)) {
    const Product<SumOverLines<Patches>, SumOverLines<Matrix>, WeightOutput> p{
        product_size(op),
        patches,
        {Matrix::of(op.dy, pixels, filters, s.filters, filters)},
        output};
    return multiply<other_conv_tiles>(context, p, tiling);
  }
  // wgmma's second operand must be contiguous in depth.
  const Scratch<float> by_filter(context.workspace(), s.output_size());
  run(context, Transpose{1, pixels, s.filters, op.dy, by_filter.data()});
  const Product<SumOverLines<Patches>, SumOverCells<Matrix>, WeightOutput> p{
      product_size(op),
      patches,
      {Matrix::of(by_filter.data(), filters, pixels, pixels, filters * pixels)},
      output};
  multiply<wgmma_conv_tiles>(context, p, tiling);
}

}  // namespace parsimony::cuda
