// Convolution in bfloat16: the three products of implicit_gemm.cu, on the tile of bf16_tile.cuh.
//
// The weights are rounded into scratch memory at each call. A group whose channels do not come in
// aligned eights is first copied there too, with zeros after them.
#include "kernels/cuda/conv/conv_sources.cuh"
#include "kernels/cuda/conv/implicit_gemm.cuh"
#include "kernels/cuda/product/bf16_tile.cuh"

namespace parsimony::cuda {

inline constexpr std::array bf16_tiles = {
    TileKind{Multiplier::wgmma, 256, 128}, TileKind{Multiplier::wgmma, 128, 128},
    TileKind{Multiplier::wgmma, 256, 64},  TileKind{Multiplier::wgmma, 256, 128, true},
    TileKind{Multiplier::mma, 128, 128},   TileKind{Multiplier::mma, 128, 64}};

// Runs of `length` values as bfloat16, each padded to a multiple of 8. Those that are so already
// stay where they are.
class InEights {
 public:
  template <class T>
  InEights(Context& context, const T* values, Index count, int length)
      : length_(round_up(length, 8)),
        copy_(context.workspace(),
              is_bf16<T> && packs_of<8>(length, values) ? 0 : count / length * length_),
        data_(copy_.data()) {
    if constexpr (is_bf16<T>) {
      if (packs_of<8>(length, values)) data_ = values;
    }
    if (count / length * length_ > max_tensor_elements)
      throw std::runtime_error(
          "a convolution is too large for bfloat16 once its channels are padded to eights");
    if (data_ == copy_.data()) pad(context, values, count / length, length, copy_.data());
  }

  const Bf16* data() const { return data_; }
  int length() const { return length_; }

  template <class T>
  static void pad(Context& context, const T* values, Index runs, int length, Bf16* to) {
    const bool whole = packs_of<8>(length, values);
    const Divisor by_eights(ceil_div(length, 8));
    for_each(context, runs * ceil_div(length, 8), [=] __device__(Index i) {
      const auto [run, eighth] = by_eights.divide(static_cast<int>(i));
      const T* const from = values + (run * length + 8 * eighth);
      Pack<8> eight = whole ? load_floats<8>(from) : Pack<8>{};
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        if (!whole && 8 * eighth + j < length) eight[j] = from[j];
      }
      store_floats(to + 8 * i, eight);
    });
  }

 private:
  int length_;
  Scratch<Bf16> copy_;
  const Bf16* data_;
};

struct Bf16Images {
  Bf16* data;
  const float* biases;
  TripleDivisor pixels;
  Triple pitch;
  int group_channels;
  Write write = Write::overwrite;
  bool eights = packs_of<8>(group_channels, data);
};

using Bf16Correlation =
    Product<SumOverCells<PatchesOf<Bf16>>, SumOverCells<MatrixOf<Bf16>>, Bf16Images>;
using Bf16WeightSums =
    Product<SumOverLines<PatchesOf<Bf16>>, SumOverLines<MatrixOf<Bf16>>, WeightOutput>;

template <class Shape>
__device__ __forceinline__ void store_images(const Bf16Correlation& p, const TilePosition& at,
                                             typename Shape::Sums& sums) {
  const Bf16Images& out = p.output;
  const int first = at.column + Shape::warp_column() + lane_id() % 4 * 8,
            channel = at.group * out.group_channels + first;
  const auto apart = [](int j) { return j / 8 * 32 + j % 8; };
#pragma unroll
  for (int j = 0; j < Shape::thread_columns; ++j) {
    if (!out.biases) break;
    const float bias = first + apart(j) < p.columns ? out.biases[channel + apart(j)] : 0;
#pragma unroll
    for (int i = 0; i < Shape::thread_rows; ++i) sums(i, j) += bias;
  }
#pragma unroll
  for (int i = 0; i < Shape::thread_rows; ++i) {
    if (at.row + Shape::row(i) >= p.rows) continue;
    const auto [image, y, x] = out.pixels.split(at.row + Shape::row(i));
    Bf16* const to =
        out.data + (image * out.pitch.first + y * out.pitch.second + x * out.pitch.third + channel);
#pragma unroll
    for (int j = 0; j < Shape::thread_columns; j += 8) {
      Pack<8> eight;
#pragma unroll
      for (int n = 0; n < 8; ++n) eight[n] = sums(i, j + n);
      const int left = p.columns - first - apart(j);
      if (out.eights && left > 0) store(to + apart(j), eight, out.write);
#pragma unroll 1
      for (int n = 0; !out.eights && n < min(left, 8); ++n) {
        put(to[apart(j) + n], eight[0], out.write);
#pragma unroll
        for (int m = 0; m < 7; ++m)
          eight[m] = eight[m + 1];  // an index would put them in local memory
      }
    }
  }
}

template <class Shape, Multiplier M, class Problem>
__global__ void __launch_bounds__(Shape::threads, 1)
    bf16_product_kernel(const __grid_constant__ Problem p, DepthSplit split,
                        [[maybe_unused]] float* partial) {
  if (M == Multiplier::wgmma ? !compiled_with_wgmma() : !compiled_with_bf16()) return __trap();
  const TilePosition at = position_of_block<Shape>(p, split);
  auto sums = multiply_bf16_tile<Shape, M>(p.a, p.b, at);
  if constexpr (std::is_same_v<Problem, Bf16Correlation>) {
    store_images<Shape>(p, at, sums);
  } else {
    store_tile<Shape>(p, at, sums, partial);
  }
}

template <class Problem, std::size_t I = 0>
TileKernel<Problem> bf16_kernel_for(const TileKind& kind) {
  if constexpr (I + 1 < bf16_tiles.size()) {
    if (kind != bf16_tiles[I]) return bf16_kernel_for<Problem, I + 1>(kind);
  }
  using Shape = Bf16Tile<bf16_tiles[I].multiplier, bf16_tiles[I].rows, bf16_tiles[I].columns,
                         bf16_tiles[I].overlapped>;
  return {bf16_product_kernel<Shape, bf16_tiles[I].multiplier, Problem>, Shape::threads, bf16_depth,
          bf16_shared_floats<Shape>};
}

// Its depth is never split, since only the whole sum should be rounded.
void correlate(Context& context, const TileKind& tile, const PatchesOf<Bf16>& patches,
               const Bf16* weight, int groups, const Bf16Images& output) {
  const int columns = output.group_channels, depth = patches.tap_count;
  const Bf16Correlation p{{groups, patches.pixel_count, columns, depth},
                          {patches},
                          {MatrixOf<Bf16>::of(weight, columns, depth, depth, columns * depth)},
                          output};
  const auto kernel = bf16_kernel_for<Bf16Correlation>(tile);
  launch(context, kernel.function, {dim3(p.tiles(tile)), kernel.threads, kernel.shared_floats}, p,
         DepthSplit{ceil_div(depth, bf16_depth), 1}, static_cast<float*>(nullptr));
}

void run_tiled(const Tiling& tiling, Context& context, const ConvForwardOf<Bf16>& op) {
  const ConvShape& s = op.shape;
  const InEights x(context, op.x, s.input_size(), s.group_channels()),
      weight(context, op.weight, s.weight_size(), s.group_channels());

  correlate(
      context, tiling.tile,
      {x.data(), s.batch, Sliding::down(s), Sliding::across(s), s.groups * x.length(), s.groups},
      weight.data(), s.groups, output_of<Bf16Images>(op));
}

void run_tiled(const Tiling& tiling, Context& context, const ConvInputGradientOf<Bf16>& op) {
  const ConvShape& s = op.shape;
  const InEights dy(context, op.dy, s.output_size(), s.group_filters());
  for_each_phase<Bf16Images>(
      context, op, dy.data(), dy.length(),
      [&](const PatchesOf<Bf16>& patches, const Bf16* weights, Bf16Images output) {
        if (patches.tap_count == 0 && op.write == Write::accumulate) return;
        output.write = op.write;
        correlate(context, tiling.tile, patches, weights, s.groups, output);
      });
}

void run_tiled(const Tiling& tiling, Context& context, const ConvWeightGradientOf<Bf16>& op) {
  ConvShape s = op.shape;
  const int channels = s.group_channels(), filters = s.group_filters(), pixels = s.output_pixels();
  const InEights x(context, op.x, s.input_size(), channels),
      dy(context, op.dy, s.output_size(), filters);
  s.channels = s.groups * x.length();
  const bool padded = x.length() > channels;
  const Scratch<float> wider(context.workspace(), padded ? s.weight_size() : 0);
  const auto* const ones = reinterpret_cast<const Bf16*>(context.constants()->bf16_ones);
  const Bf16WeightSums p{
      {s.groups, s.patch() + (op.dbias ? 1 : 0), filters, pixels},
      {{s, x.data(), op.dbias ? ones : nullptr}},
      {MatrixOf<Bf16>::of(dy.data(), pixels, dy.length(), s.groups * dy.length(), dy.length())},
      {padded ? wider.data() : op.dweight, op.dbias, s.patch(), filters}};
  multiply_by(bf16_kernel_for<Bf16WeightSums>(tiling.tile), context, p, tiling);
  if (!padded) return;
  for_each(context, op.shape.weight_size(),
           [to = op.dweight, from = wider.data(), by_channels = Divisor(channels),
            pitch = x.length()] __device__(Index i) {
             const auto [cell, channel] = by_channels.divide(static_cast<int>(i));
             to[i] = from[cell * pitch + channel];
           });
}

std::vector<Tiling> bf16_tilings(bool with_splits) {
  std::vector<Tiling> all = tilings_of(bf16_tiles);
  std::erase_if(all,
                [&](const Tiling& one) { return !with_splits && one.parts != Parts::estimated; });
  return all;
}

Fit fit_in_bf16(const Tiling& tiling, const Context& context, const ProductSize& p,
                bool with_splits) {
  const auto& [multiplier, rows, columns, overlapped] = tiling.tile;
  if ((multiplier == Multiplier::wgmma && !context.may_use(FastPath::wgmma)) ||
      (columns > 64 && p.columns <= 64))
    return Fit::no;
  if (tiling.parts != Parts::estimated)
    return fit_if(may_split(context, p.tiles(tiling.tile), p.depth), false);
  // The largest tile only pays if it leaves no multiprocessor idle.
  const bool too_large =
      rows * columns > 128 * 128 &&
      (with_splits ? p.rows < 256 : p.tiles(tiling.tile) < context.multiprocessors());
  return fit_if(true, !too_large && !overlapped);
}

}  // namespace parsimony::cuda
