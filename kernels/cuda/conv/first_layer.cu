// Direct convolution of an image of up to three channels.
//
// A row of taps is at most 15 neighbouring floats of the padded image. It is read as 16, with zero
// weights for the rest, so a tap's row is two mma steps. In the weight gradient the spare 16th
// value reads 1, which gives the bias's gradient.
#include "kernels/cuda/conv/direct_conv.cuh"

namespace parsimony::cuda {
namespace {

constexpr int forward_warps = 4, forward_rows = 8, gradient_warps = 8, gradient_rows = 32;

// Rows of an image in shared memory, with zeros round them.
struct PaddedRows {
  ConvShape s;
  Bands bands;
  int pitch = (round_up(s.width, 32) - 1) * s.channels + 16;
  Divisor by_pitch{pitch};

  PARSIMONY_HD int size() const { return (bands.rows + 2 * s.pad) * pitch; }

  __device__ void fill(float* to, const float* x, int band) const {
    const int line = s.width * s.channels, top = band % bands.count * bands.rows - s.pad;
    const float* image = x + Index{band / bands.count} * s.height * line;
    for (int i = thread_id(); i < size(); i += block_threads()) {
      const auto [row, cell] = by_pitch.divide(i);
      const int y = top + row, at = cell - s.pad * s.channels;
      const bool inside = within(y, s.height) && within(at, line);
      copy_async<1>(to + i, image + (inside ? y * line + at : 0), inside);
    }
    commit_copies();
    wait_for_copies<0>();
    for (int i = thread_id(); i < size(); i += block_threads()) store(to + i, round_for_mma(to[i]));
  }
  __device__ int rows_of(int band) const {
    return min(bands.rows, s.height - band % bands.count * bands.rows);
  }
  __device__ Index first_pixel(int band) const {
    return (Index{band / bands.count} * s.height + band % bands.count * bands.rows) * s.width;
  }
};

// The grid is (bands, blocks of filters). A warp keeps the weights in registers, and takes 16
// pixels of a row at a time.
template <int Kernel, int Blocks>
__global__ void __launch_bounds__(forward_warps* warp_size)
    first_forward_kernel(const __grid_constant__ ConvForward op,
                         const __grid_constant__ PaddedRows padded) {
  using Filters = Columns<Blocks>;
  const ConvShape& s = op.shape;
  const int g = lane_id() / 4, t = lane_id() % 4, cells = Kernel * s.channels,
            first_filter = static_cast<int>(blockIdx.y) * Filters::count;
  float *const image = dynamic_shared(), *const weights = image + padded.size();
  for (int i = thread_id(); i < Filters::count * Kernel * cells; i += block_threads())
    copy_async<1>(weights + i, op.weight + first_filter * Kernel * cells + i, true);
  Pack<4> bias[Filters::packs] = {};
#pragma unroll
  for (int pack = 0; pack < Filters::packs; ++pack) {
    if (op.bias) bias[pack] = load<Pack<4>>(op.bias + first_filter + Filters::of_result(pack));
  }
  padded.fill(image, op.x, block_id());
  __syncthreads();

  std::uint32_t b[2 * Kernel][Blocks][2];
#pragma unroll
  for (int n = 0; n < 4 * Kernel * Blocks; ++n) {
    const int step = n / 2 / Blocks, j = n / 2 % Blocks, cell = step % 2 * 8 + n % 2 * 4 + t;
    const int at = ((Filters::of_operand() + j) * Kernel + step / 2) * cells + cell;
    b[step][j][n % 2] = cell < cells ? round_for_mma(weights[at]) : 0;
  }
  float* const y = op.y + padded.first_pixel(block_id()) * s.filters + first_filter;
  for (int row = warp_id(); row < padded.rows_of(block_id()); row += forward_warps) {
    for (int column = g; column - g < s.width; column += 16) {
      float sums[Blocks][4] = {};
#pragma unroll
      for (int step = 0; step < 2 * Kernel; ++step) {
        const float* a =
            image + (row + step / 2) * padded.pitch + column * s.channels + step % 2 * 8 + t;
        const std::uint32_t fragment[4] = {
            load<std::uint32_t>(a), load<std::uint32_t>(a + 8 * s.channels),
            load<std::uint32_t>(a + 4), load<std::uint32_t>(a + 8 * s.channels + 4)};
#pragma unroll
        for (int j = 0; j < Blocks; ++j) mma(sums[j], fragment, b[step][j]);
      }
#pragma unroll
      for (int n = 0; n < 2 * Filters::packs; ++n) {
        const int x = column + n % 2 * 8, pack = n / 2;
        Pack<4> values = Filters::result(sums, n % 2, pack);
#pragma unroll
        for (int i = 0; i < 4; ++i) values[i] += bias[pack][i];
        if (x < s.width)
          store(y + (row * s.width + x) * s.filters + Filters::of_result(pack), values);
      }
    }
  }
}

// The padding spreads the filters of a warp's sums over the banks.
PARSIMONY_HD constexpr int sums_pitch(int kernel, int blocks) { return 16 * kernel + 8 / blocks; }

// The grid is (lines, blocks of filters). A warp takes runs of 32 pixels, whose dy goes from global
// memory straight to registers, one run ahead.
template <int Kernel, int Blocks>
__global__ void __launch_bounds__(gradient_warps* warp_size, 1)
    first_weights_kernel(const __grid_constant__ ConvWeightGradient op,
                         const __grid_constant__ PaddedRows padded, float* partial) {
  constexpr int filters = 8 * Blocks, pitch = sums_pitch(Kernel, Blocks);
  const ConvShape& s = op.shape;
  const int g = lane_id() / 4, t = lane_id() % 4, runs_per_row = ceil_div(s.width, 32),
            first_filter = static_cast<int>(blockIdx.y) * filters;
  float* const memory = dynamic_shared();

  float sums[Blocks / 2][2 * Kernel][4] = {};
  for (int band = block_id(); band < s.batch * padded.bands.count;
       band += static_cast<int>(gridDim.x)) {
    const float* const dy =
        op.dy + padded.first_pixel(band) * s.filters + first_filter + Blocks * g;
    const int runs = padded.rows_of(band) * runs_per_row;
    Pack<Blocks> ahead[8];
    const auto fetch = [&](int run) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int x = run % runs_per_row * 32 + 4 * i + t;
        ahead[i] = run < runs && x < s.width
                       ? load<Pack<Blocks>>(dy + (run / runs_per_row * s.width + x) * s.filters)
                       : Pack<Blocks>{};
      }
    };
    fetch(warp_id());
    __syncthreads();  // the last band has been read
    padded.fill(memory, op.x, band);
    __syncthreads();
    for (int run = warp_id(); run < runs; run += gradient_warps) {
      Tf32<Blocks> a[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) a[i] = rounded(ahead[i]);
      fetch(run + gradient_warps);
      const float* const corner = memory + run / runs_per_row * padded.pitch +
                                  (run % runs_per_row * 32 + t) * s.channels + g;
#pragma unroll
      for (int n = 0; n < 8 * Kernel; ++n) {
        const int i = n / (2 * Kernel) * 2, j = n % (2 * Kernel);
        const float* b = corner + j / 2 * padded.pitch + 4 * i * s.channels + j % 2 * 8;
        const bool one = j == 1 && g == 7;
        const std::uint32_t fragment[2] = {
            one ? tf32_one : load<std::uint32_t>(b),
            one ? tf32_one : load<std::uint32_t>(b + 4 * s.channels)};
#pragma unroll
        for (int m = 0; m < Blocks / 2; ++m)
          mma(sums[m][j], {a[i][2 * m], a[i][2 * m + 1], a[i + 1][2 * m], a[i + 1][2 * m + 1]},
              fragment);
      }
    }
  }

  __syncthreads();  // the image's memory now takes each warp's sums
#pragma unroll
  for (int n = 0; n < Blocks * 2 * Kernel; ++n) {
    const int f = n % Blocks, j = n / Blocks;
    store(memory + (warp_id() * filters + Blocks * g + f) * pitch + 8 * j + 2 * t,
          Pack<2>{{sums[f / 2][j][f % 2 * 2], sums[f / 2][j][f % 2 * 2 + 1]}});
  }
  __syncthreads();
  const int cells = Kernel * s.channels, patch = Kernel * cells, weights = filters * patch;
  float* const line = partial + Index{blockIdx.x} * s.filters * (patch + 1);
  for (int i = thread_id(); i < weights + filters; i += block_threads()) {
    const int at = i < weights ? i / patch * pitch + i % patch / cells * 16 + i % cells
                               : (i - weights) * pitch + 15;
    float total = 0;
#pragma unroll
    for (int warp = 0; warp < gradient_warps; ++warp) total += memory[warp * filters * pitch + at];
    line[i < weights ? first_filter * patch + i : s.filters * patch + first_filter + i - weights] =
        total;
  }
}

bool suits_first_layer(const Context& context, const ConvShape& s) {
  return is_small_same_convolution(context, s) && s.channels <= 3;
}

PaddedRows in_bands_of(int most_rows, const ConvShape& s) {
  return {s, Bands::of(s.height, [=](int rows) { return rows <= most_rows; })};
}

void run_first_forward(Context& context, const ConvForward& op) {
  const ConvShape& s = op.shape;
  const int filters = s.filters % 32 == 0 ? 32 : 16;
  const PaddedRows padded = in_bands_of(forward_rows, s);
  const auto five = filters == 32 ? first_forward_kernel<5, 4> : first_forward_kernel<5, 2>,
             three = filters == 32 ? first_forward_kernel<3, 4> : first_forward_kernel<3, 2>;
  launch(context, s.kernel == 5 ? five : three,
         {dim3(s.batch * padded.bands.count, s.filters / filters), forward_warps * warp_size,
          static_cast<std::size_t>(padded.size() + filters * s.patch())},
         op, padded);
}

void run_first_weights(Context& context, const ConvWeightGradient& op) {
  const ConvShape& s = op.shape;
  const auto sums_floats = [&](int filters) {
    return gradient_warps * filters * sums_pitch(s.kernel, filters / 8);
  };
  const int filters = s.filters % 32 == 0 && sums_floats(32) <= context.shared_floats() ? 32 : 16;
  const PaddedRows padded = in_bands_of(gradient_rows, s);
  const int lines = std::min(s.batch * padded.bands.count, context.multiprocessors());
  const Scratch<float> partial(context.workspace(), lines * (s.weight_size() + s.filters));
  const auto five = filters == 32 ? first_weights_kernel<5, 4> : first_weights_kernel<5, 2>,
             three = filters == 32 ? first_weights_kernel<3, 4> : first_weights_kernel<3, 2>;
  launch(context, s.kernel == 5 ? five : three,
         {dim3(lines, s.filters / filters), gradient_warps * warp_size,
          static_cast<std::size_t>(std::max(padded.size(), sums_floats(filters)))},
         op, padded, partial.data());
  add_lines(context, op, partial.data(), lines);
}

}  // namespace

Candidate<Context, ConvForward> first_layer_forward() {
  const auto fit = [](Context& context, const ConvForward& op) {
    return fit_if(suits_first_layer(context, op.shape) && packs_of_four(4, op.bias, op.y));
  };
  return {"direct-first-layer", fit, run_first_forward};
}

Candidate<Context, ConvWeightGradient> first_layer_weight_gradient() {
  const auto fit = [](Context& context, const ConvWeightGradient& op) {
    return fit_if(suits_first_layer(context, op.shape) && packs_of_four(4, op.dy));
  };
  return {"direct-first-layer", fit, run_first_weights};
}

}  // namespace parsimony::cuda
