// y[pixel, out] = sum_(tap, in) x[pixel + tap, in] * weight[out, tap, in], or for the input
// gradient the same on dy, with weight[in, the opposite tap, out].
//
// A block takes a band of one image. A warp takes 64 of its pixels, 16 or 32 outputs, and a share
// of the slices (one tap, 16 inputs), whose weights it reads from global memory two slices ahead.
// The shares' sums then meet in shared memory.
#include "kernels/cuda/conv/direct_conv.cuh"

namespace parsimony::cuda {
namespace {

constexpr int correlating_warps = 8, warp_pixels = 64;

struct Correlation {
  const float *x, *weight, *bias;
  float* y;
  int height, width, inputs, outputs, kernel;
  Bands bands;
  Frame frame;
  int output_blocks, tiles;  // a tile is one warp's pixels and outputs
  Divisor by_width{width}, by_kernel{kernel}, by_slices_of_tap{inputs / 16}, by_cells{outputs / 4};
};

// A lane's weights for one slice: four depths of `Blocks` columns, loaded along whichever of them
// is contiguous.
template <int Blocks, bool Backward>
struct SliceWeights {
  static constexpr int pack_size = Backward ? Blocks : 4;  // NOLINT(bugprone-branch-clone)
  static constexpr int pack_count = 4 * Blocks / pack_size;
  Pack<pack_size> packs[pack_count] = {};

  __device__ void fetch(const Correlation& c, int slice, int first_output) {
    const auto [tap, part] = c.by_slices_of_tap.divide(slice);
    const int taps = c.kernel * c.kernel, in = 16 * part + lane_id() % 4 * 4,
              out = first_output + Columns<Blocks>::of_operand();
    if (tap >= taps) return;
#pragma unroll
    for (int i = 0; i < pack_count; ++i) {
      packs[i] = load<Pack<pack_size>>(
          c.weight + (Backward ? ((in + i) * taps + taps - 1 - tap) * c.outputs + out
                               : ((out + i) * taps + tap) * c.inputs + in));
    }
  }
  __device__ std::uint32_t at(int depth, int block) const {
    return round_for_mma(Backward ? packs[depth][block] : packs[block][depth]);
  }
};

// Where a warp leaves a sum. Odd pixels swap their halves, against bank conflicts.
template <int Blocks>
__device__ int place_of_sum(int warp, int pixel, int column) {
  return (warp * warp_pixels + pixel) * Columns<Blocks>::count +
         (Blocks == 4 ? column ^ (pixel % 2 * 16) : column);
}

template <int Blocks>
__device__ void add_shares(const Correlation& c, int pixels, float* y) {
  for (int i = thread_id(); i < pixels * c.outputs / 4; i += block_threads()) {
    const auto [pixel, cell] = c.by_cells.divide(i);
    const int tile = pixel / warp_pixels * c.output_blocks + 4 * cell / Columns<Blocks>::count;
    Pack<4> total = c.bias ? load<Pack<4>>(c.bias + 4 * cell) : Pack<4>{};
    for (int first = 0; first + c.tiles <= correlating_warps; first += c.tiles) {
      const auto part =
          load<Pack<4>>(dynamic_shared() + place_of_sum<Blocks>(first + tile, pixel % warp_pixels,
                                                                4 * cell % Columns<Blocks>::count));
#pragma unroll
      for (int j = 0; j < 4; ++j) total[j] += part[j];
    }
    store(y + 4 * i, total);
  }
}

template <int Blocks, bool Backward>
__global__ void __launch_bounds__(correlating_warps* warp_size,
                                  resident_blocks(Blocks == 4 ? 1 : 2))
    correlate_kernel(const __grid_constant__ Correlation c) {
  const Index image = block_id() / c.bands.count;
  const int top = block_id() % c.bands.count * c.bands.rows, pad = c.kernel / 2,
            pixels = min(c.bands.rows, c.height - top) * c.width;
  const int tile = warp_id() % c.tiles, share = warp_id() / c.tiles,
            shares = correlating_warps / c.tiles;
  const int first_output = tile % c.output_blocks * Columns<Blocks>::count,
            slices = share < shares ? c.kernel * c.kernel * c.inputs / 16 : 0;
  float* const frame = dynamic_shared();
  c.frame.start_copy(frame, c.x + image * c.height * c.width * c.inputs, top - pad, -pad, c.height,
                     c.width, c.inputs);
  commit_copies();
  SliceWeights<Blocks, Backward> ahead[2];
  ahead[0].fetch(c, share, first_output);
  ahead[1].fetch(c, share + shares, first_output);
  int corners[8];  // of this lane's pixels' windows; past the band's end, the last pixel's
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const auto [row, column] = c.by_width.divide(
        min(tile / c.output_blocks * warp_pixels + 8 * i + lane_id() / 4, pixels - 1));
    corners[i] = (row * c.frame.columns + column) * c.frame.pitch + lane_id() % 4 * 4;
  }
  wait_for_copies<0>();
  c.frame.round(frame);
  __syncthreads();

  float sums[4][Blocks][4] = {};
  const auto multiply_slice = [&](int slice, SliceWeights<Blocks, Backward>& weights) {
    std::uint32_t b[2][Blocks][2];
#pragma unroll
    for (int n = 0; n < 4 * Blocks; ++n) b[n % 4 / 2][n / 4][n % 2] = weights.at(n % 4, n / 4);
    weights.fetch(c, slice + 2 * shares, first_output);
    const auto [tap, part] = c.by_slices_of_tap.divide(slice);
    const auto [r, s] = c.by_kernel.divide(tap);
    const float* const shifted = frame + (r * c.frame.columns + s) * c.frame.pitch + 16 * part;
    Tf32<4> a[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) a[i] = load<Tf32<4>>(shifted + corners[i]);
#pragma unroll
    for (int n = 0; n < 8 * Blocks; ++n) {
      const int d = n / (4 * Blocks) * 2, m = n / Blocks % 4, j = n % Blocks;
      mma(sums[m][j], {a[2 * m][d], a[2 * m + 1][d], a[2 * m][d + 1], a[2 * m + 1][d + 1]},
          b[d / 2][j]);
    }
  };
#pragma unroll 1
  for (int slice = share; slice < slices; slice += 2 * shares) {
    multiply_slice(slice, ahead[0]);
    if (slice + shares < slices) multiply_slice(slice + shares, ahead[1]);
  }

  __syncthreads();  // the frame's memory now takes the sums
#pragma unroll
  for (int n = 0; n < 8 * Columns<Blocks>::packs; ++n) {
    const int i = n % 8, pack = n / 8;
    store(frame + place_of_sum<Blocks>(warp_id(), 8 * i + lane_id() / 4,
                                       Columns<Blocks>::of_result(pack)),
          Columns<Blocks>::result(sums[i / 2], i % 2, pack));
  }
  __syncthreads();
  add_shares<Blocks>(c, pixels, c.y + (image * c.height + top) * c.width * c.outputs);
}

// How a pass cuts up its images and its outputs.
struct CorrelationLayout {
  ConvShape s;
  int inputs, outputs;
  int warp_outputs = outputs % 32 == 0 ? 32 : 16, output_blocks = outputs / warp_outputs;

  static CorrelationLayout of(const ConvShape& s, bool backward) {
    return {s, backward ? s.filters : s.channels, backward ? s.channels : s.filters};
  }
  // Two pixels' loads fill the banks when the pitch is an odd multiple of 16.
  Frame frame(int rows) const {
    return {rows + 2 * s.pad, s.width + 2 * s.pad, inputs, inputs | 16};
  }
  int tiles(int rows) const { return ceil_div(rows * s.width, warp_pixels) * output_blocks; }
  Bands bands(const Context& context) const {
    return Bands::of(s.height, [&](int rows) {
      const bool leaves_gpu_idle =
          rows * s.width >= 2 * warp_pixels && rows > 1 &&
          2 * s.batch * ceil_div(s.height, rows) <= context.multiprocessors();
      return tiles(rows) <= correlating_warps && frame(rows).size() <= context.shared_floats() &&
             !leaves_gpu_idle;
    });
  }
};

// An input gradient comes as the forward pass that takes dy to dx.
template <bool Backward>
Fit if_correlates_directly(Context& context, const ConvForward& op) {
  return fit_if(suits_direct(context, op.shape) &&
                packs_of_four(4, op.x, op.weight, op.bias, op.y) &&
                CorrelationLayout::of(op.shape, Backward).bands(context).count > 0);
}

template <bool Backward>
void correlate_directly(Context& context, const ConvForward& op) {
  const ConvShape& s = op.shape;
  const auto layout = CorrelationLayout::of(s, Backward);
  const Bands bands = layout.bands(context);
  const Correlation c{.x = op.x,
                      .weight = op.weight,
                      .bias = op.bias,
                      .y = op.y,
                      .height = s.height,
                      .width = s.width,
                      .inputs = layout.inputs,
                      .outputs = layout.outputs,
                      .kernel = s.kernel,
                      .bands = bands,
                      .frame = layout.frame(bands.rows),
                      .output_blocks = layout.output_blocks,
                      .tiles = layout.tiles(bands.rows)};
  const std::size_t floats =
      std::max(c.frame.size(), correlating_warps * warp_pixels * layout.warp_outputs);
  launch(context,
         layout.warp_outputs == 32 ? correlate_kernel<4, Backward> : correlate_kernel<2, Backward>,
         {dim3(s.batch * bands.count), correlating_warps * warp_size, floats}, c);
}

ConvForward as_forward(const ConvInputGradient& op) {
  return {op.shape, op.dy, op.weight, nullptr, op.dx};
}

}  // namespace

Candidate<Context, ConvForward> direct_forward() {
  return {"direct", if_correlates_directly<false>, correlate_directly<false>};
}

Candidate<Context, ConvInputGradient> direct_input_gradient() {
  return {"direct",
          [](Context& context, const ConvInputGradient& op) {
            return if_correlates_directly<true>(context, as_forward(op));
          },
          [](Context& context, const ConvInputGradient& op) {
            correlate_directly<true>(context, as_forward(op));
          }};
}

}  // namespace parsimony::cuda
