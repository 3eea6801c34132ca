// dweight[f, tap, c] = sum_pixel dy[pixel, f] * x[pixel + tap, c], for small images.
//
// The grid is (lines, blocks of filters, blocks of channels). A block takes every few bands of the
// batch, with both x and dy in shared memory, and leaves its sums in its line. A warp takes one or
// two taps; the tap after the last reads ones, which gives the bias's gradient. One mma step sums
// over 2 x 4 pixels, so dy is padded with zeros to that size.
#include "kernels/cuda/conv/direct_conv.cuh"

namespace parsimony::cuda {
namespace {

struct WeightSums {
  ConvWeightGradient op;
  Bands bands;
  Frame x_frame, dy_frame;
  float* partial;
};

template <int Kernel>
constexpr int taps_per_warp = Kernel == 5 ? 2 : 1;
template <int Kernel>
constexpr int tap_threads = (Kernel * Kernel + 1) / taps_per_warp<Kernel>* warp_size;

// `Blocks` times 8 filters and channels.
template <int Kernel, int Blocks>
__global__ void __launch_bounds__(tap_threads<Kernel>, 1)
    weight_sums_kernel(const __grid_constant__ WeightSums p) {
  constexpr int taps = Kernel * Kernel, my_taps = taps_per_warp<Kernel>, side = 8 * Blocks;
  const ConvShape& s = p.op.shape;
  const int first_filter = static_cast<int>(blockIdx.y) * side,
            first_channel = static_cast<int>(blockIdx.z) * side, g = lane_id() / 4,
            t = lane_id() % 4;
  float *const x = dynamic_shared(), *const dy = x + p.x_frame.size();
  const int x_line = p.x_frame.columns * p.x_frame.pitch,
            dy_line = p.dy_frame.columns * p.dy_frame.pitch;
  Tf32<Blocks> ones;
#pragma unroll
  for (int j = 0; j < Blocks; ++j) ones[j] = tf32_one;

  float sums[my_taps][Blocks / 2][Blocks][4] = {};
  for (int band = block_id(); band < s.batch * p.bands.count; band += static_cast<int>(gridDim.x)) {
    const Index first_pixel = Index{band / p.bands.count} * s.height * s.width;
    const int top = band % p.bands.count * p.bands.rows, end = min(top + p.bands.rows, s.height);
    __syncthreads();  // the last band has been read
    p.x_frame.start_copy(x, p.op.x + first_pixel * s.channels + first_channel, top - s.pad, -s.pad,
                         s.height, s.width, s.channels);
    p.dy_frame.start_copy(dy, p.op.dy + first_pixel * s.filters + first_filter, top, 0, end,
                          s.width, s.filters);
    commit_copies();
    wait_for_copies<0>();
    p.x_frame.round(x);
    p.dy_frame.round(dy);
    __syncthreads();

    // Counting down needs no register for the limit, and on Blackwell there is none to spare.
    for (int row = (end - top - 1) / 2 * 2; row >= 0; row -= 2) {
#pragma unroll 2
      for (int left = 0; left < s.width; left += 4) {
        const int column = left + t;
        const float* gradient = dy + row * dy_line + column * p.dy_frame.pitch + Blocks * g;
        const Tf32<Blocks> a[2] = {load<Tf32<Blocks>>(gradient),
                                   load<Tf32<Blocks>>(gradient + dy_line)};
#pragma unroll
        for (int i = 0; i < my_taps; ++i) {
          const int tap = my_taps * warp_id() + i;
          const float* input = x + (row + tap / Kernel) * x_line +
                               (column + tap % Kernel) * p.x_frame.pitch +
                               Columns<Blocks>::of_operand();
          const Tf32<Blocks> b[2] = {tap < taps ? load<Tf32<Blocks>>(input) : ones,
                                     tap < taps ? load<Tf32<Blocks>>(input + x_line) : ones};
#pragma unroll
          for (int n = 0; n < Blocks / 2 * Blocks; ++n) {
            const int m = n / Blocks, j = n % Blocks;
            mma(sums[i][m][j], {a[0][2 * m], a[0][2 * m + 1], a[1][2 * m], a[1][2 * m + 1]},
                {b[0][j], b[1][j]});
          }
        }
      }
    }
  }

  const int weights = s.filters * taps * s.channels;
  float* const line = p.partial + Index{blockIdx.x} * (weights + s.filters);
#pragma unroll
  for (int n = 0; n < my_taps * Blocks; ++n) {
    const int i = n / Blocks, f = n % Blocks, tap = my_taps * warp_id() + i,
              filter = first_filter + Blocks * g + f;
    if (tap == taps && t == 0 && first_channel == 0)
      line[weights + filter] = sums[i][f / 2][0][f % 2 * 2];
#pragma unroll
    for (int pack = 0; pack < Columns<Blocks>::packs; ++pack) {
      if (tap < taps) {
        store(line + (filter * taps + tap) * s.channels + first_channel +
                  Columns<Blocks>::of_result(pack),
              Columns<Blocks>::result(sums[i][f / 2], f % 2, pack));
      }
    }
  }
}

// The pitches spread four pixels' loads over the banks.
struct WeightFrames {
  ConvShape s;
  int side = (s.channels | s.filters) % 32 == 0 ? 32 : 16, columns = round_up(s.width, 4);

  Frame of_x(int rows) const {
    return {round_up(rows, 2) + 2 * s.pad, columns + 2 * s.pad, side, side == 32 ? 36 : 24};
  }
  Frame of_dy(int rows) const { return {round_up(rows, 2), columns, side, side + 8}; }
  int floats(int rows) const { return of_x(rows).size() + of_dy(rows).size(); }
  Bands bands(const Context& context) const {
    return Bands::of(s.height, [&](int rows) { return floats(rows) <= context.shared_floats(); });
  }
};

Fit if_sums_directly(Context& context, const ConvWeightGradient& op) {
  return fit_if(suits_direct(context, op.shape) && packs_of_four(4, op.x, op.dy) &&
                WeightFrames{op.shape}.bands(context).count > 0);
}

void sum_directly(Context& context, const ConvWeightGradient& op) {
  const ConvShape& s = op.shape;
  const WeightFrames frames{s};
  const Bands bands = frames.bands(context);
  const int side = frames.side;
  // As few lines as take no more rounds than one block to a multiprocessor would.
  const int all = s.batch * bands.count, down = s.filters / side, across = s.channels / side;
  const int rounds = ceil_div(all, std::max(context.multiprocessors() / (down * across), 1)),
            lines = ceil_div(all, rounds);
  const Scratch<float> partial(context.workspace(), lines * (s.weight_size() + s.filters));
  const auto five = side == 32 ? weight_sums_kernel<5, 4> : weight_sums_kernel<5, 2>,
             three = side == 32 ? weight_sums_kernel<3, 4> : weight_sums_kernel<3, 2>;
  launch(context, s.kernel == 5 ? five : three,
         {dim3(lines, down, across), s.kernel == 5 ? tap_threads<5> : tap_threads<3>,
          static_cast<std::size_t>(frames.floats(bands.rows))},
         WeightSums{op, bands, frames.of_x(bands.rows), frames.of_dy(bands.rows), partial.data()});
  add_lines(context, op, partial.data(), lines);
}

}  // namespace

Candidate<Context, ConvWeightGradient> direct_weight_gradient() {
  return {"direct", if_sums_directly, sum_directly};
}

}  // namespace parsimony::cuda
