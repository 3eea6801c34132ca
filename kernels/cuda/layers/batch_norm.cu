// Batch normalisation (kernels/batch_norm.h) of rows x channels.
//
// The grid is (parts of the rows, slabs of channels). A thread keeps 16 bytes of neighbouring
// channels, or one where they are not aligned, so it works out their constants once and then
// streams down every few rows. A block's sums meet in shared memory, and a second kernel adds the
// parts.
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {
namespace {

// Eight channels' constants need more registers than four's.
constexpr int sweeping_blocks(int width) { return width > 4 ? 2 : 3; }

struct RowSweep {
  int rows, channels;
  int across;  // threads along a row, a power of two

  __device__ int channel(int width) const {
    return (static_cast<int>(blockIdx.y) * across + thread_id() % across) * width;
  }
  // Calls visit(element) for the thread's rows.
  template <class Visit>
  __device__ __forceinline__ void down_from(int channel, const Visit& visit) const {
    const int at_once = usual_threads / across;
#pragma unroll 2
    for (Index row = block_id() * at_once + thread_id() / across; row < rows;
         row += Index{gridDim.x} * at_once)
      visit(row * channels + channel);
  }
};

struct SweepPlan {
  RowSweep sweep;
  dim3 blocks;

  SweepPlan(const Context& context, int rows, int channels, int width) : sweep{rows, channels, 1} {
    while (sweep.across < warp_size && sweep.across * width < channels) sweep.across *= 2;
    const int slabs = ceil_div(channels, sweep.across * width);
    blocks = dim3(std::min(ceil_div(rows, 2 * usual_threads / sweep.across),
                           std::max(sweeping_blocks(width) * context.multiprocessors() / slabs, 1)),
                  slabs);
  }
};

template <int Width>
struct ChannelConstants {
  Pack<Width> mean, slope, bias;

  template <class T>
  __device__ ChannelConstants(const NormalizationOf<T>& of, int first) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const ChannelStatistics channel = of.channel(first + i);
      mean[i] = channel.mean;
      slope[i] = channel.slope;
      bias[i] = of.bias[first + i];
    }
  }
  template <class T>
  __device__ Pack<Width> centred(const T* x) const {
    auto values = load_floats<Width>(x);
#pragma unroll
    for (int i = 0; i < Width; ++i) values[i] -= mean[i];
    return values;
  }
  template <class Op>
  __device__ Pack<Width> passed(const Op& op, Index at, const Pack<Width>& centred) const {
    auto g = load_floats<Width>(op.dy + at);
    const auto y = op.y ? load_floats<Width>(op.y + at) : Pack<Width>{};
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (op.of.relu && !((op.y ? y[i] : slope[i] * centred[i] + bias[i]) > 0)) g[i] = 0;
    }
    return g;
  }
};

// Each pair of `parts` is one channel's two sums over a block's rows.
template <int Width>
__device__ void store_block_sums(const RowSweep& sweep, const Pack<Width>& first,
                                 const Pack<Width>& second, Pair* parts) {
  auto& of_warp = block_shared<float[usual_threads / warp_size][2 * Width][warp_size]>();
#pragma unroll
  for (int n = 0; n < 2 * Width; ++n) {
    float sum = n < Width ? first[n % Width] : second[n % Width];
    for (int apart = warp_size / 2; apart >= sweep.across; apart /= 2) sum += exchange(sum, apart);
    of_warp[warp_id()][n][lane_id()] = sum;
  }
  __syncthreads();
  const int i = warp_id(), channel = sweep.channel(Width) + i;
  if (i >= Width || lane_id() >= sweep.across || channel >= sweep.channels) return;
  Pair total{};
  for (const auto& sums : of_warp) total += {sums[i][lane_id()], sums[Width + i][lane_id()]};
  parts[block_id() * sweep.channels + channel] = total;
}

template <int Width, class T>
__global__ void __launch_bounds__(usual_threads, sweeping_blocks(Width))
    moments_kernel(ChannelMomentsOf<T> op, RowSweep sweep, Pair* parts) {
  Pack<Width> sum{}, squares{};
  if (const int c = sweep.channel(Width); c < op.channels) {
    const auto pivot = load_floats<Width>(op.x + c);
    sweep.down_from(c, [&](Index at) {
      const auto x = load_floats<Width>(op.x + at);
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        sum[i] += x[i] - pivot[i];
        squares[i] += (x[i] - pivot[i]) * (x[i] - pivot[i]);
      }
    });
  }
  store_block_sums(sweep, sum, squares, parts);
}

template <int Width, class T>
__global__ void __launch_bounds__(usual_threads, sweeping_blocks(Width))
    normalize_kernel(const __grid_constant__ NormalizeOf<T> op, RowSweep sweep) {
  const int c = sweep.channel(Width);
  if (c >= op.of.channels) return;
  const ChannelConstants<Width> constants(op.of, c);
  sweep.down_from(c, [&](Index at) {
    Pack<Width> y = constants.centred(op.of.x + at);
    const auto residual = op.residual ? load_floats<Width>(op.residual + at) : Pack<Width>{};
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      y[i] = constants.slope[i] * y[i] + constants.bias[i] + residual[i];
      if (op.of.relu && y[i] < 0) y[i] = 0;
    }
    store_floats(op.y + at, y);
  });
  if (!op.of.moments || block_id() > 0 || thread_id() >= sweep.across) return;
  for (int i = 0; i < Width; ++i) op.update_running(c + i, op.of.channel(c + i));
}

template <int Width, class T>
__global__ void __launch_bounds__(usual_threads, sweeping_blocks(Width))
    normalize_sums_kernel(const __grid_constant__ NormalizeSumsOf<T> op, RowSweep sweep,
                          Pair* parts) {
  Pack<Width> sum{}, products{};
  if (const int c = sweep.channel(Width); c < op.of.channels) {
    const ChannelConstants<Width> constants(op.of, c);
    sweep.down_from(c, [&](Index at) {
      const Pack<Width> centred = constants.centred(op.of.x + at),
                        g = constants.passed(op, at, centred);
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        sum[i] += g[i];
        products[i] += g[i] * centred[i];
      }
    });
  }
  store_block_sums(sweep, sum, products, parts);
}

template <int Width, class T>
__global__ void __launch_bounds__(usual_threads, sweeping_blocks(Width))
    normalize_backward_kernel(const __grid_constant__ NormalizeBackwardOf<T> op, RowSweep sweep) {
  const int c = sweep.channel(Width);
  if (c >= op.of.channels) return;
  const ChannelConstants<Width> constants(op.of, c);
  typename NormalizeBackwardOf<T>::Correction corrections[Width];
#pragma unroll
  for (int i = 0; i < Width; ++i) corrections[i] = op.correction(c + i, op.of.channel(c + i));
  sweep.down_from(c, [&](Index at) {
    const Pack<Width> centred = constants.centred(op.of.x + at),
                      g = constants.passed(op, at, centred);
    Pack<Width> dx;
#pragma unroll
    for (int i = 0; i < Width; ++i)
      dx[i] = constants.slope[i] * g[i] - corrections[i].offset - corrections[i].tilt * centred[i];
    if (op.dx) store_floats(op.dx + at, dx);
    if (op.dresidual) store_floats(op.dresidual + at, g);
  });
}

}  // namespace

template <class T>
void compute(Context& context, const ChannelMomentsOf<T>& op) {
  const bool packs = packs_of<full_width<T>>(op.channels, op.x);
  const SweepPlan plan(context, op.rows, op.channels, packs ? full_width<T> : 1);
  const Scratch<Pair> parts(context.workspace(), Index{plan.blocks.x} * op.channels);
  launch(context, packs ? moments_kernel<full_width<T>, T> : moments_kernel<1, T>, {plan.blocks},
         op, plan.sweep, parts.data());
  sum_columns<Pair>(
      context, static_cast<int>(plan.blocks.x), op.channels,
      [=, all = parts.data()] __device__(int part, Index c) {
        return all[Index{part} * op.channels + c];
      },
      [=] __device__(Index c, Pair sums) {
        op.finish(static_cast<int>(c), op.x[c], sums.first, sums.second);
      });
}
PARSIMONY_RUN_TYPED(ChannelMoments, compute)

template <class T>
void compute(Context& context, const NormalizeOf<T>& op) {
  const bool packs = packs_of<full_width<T>>(op.of.channels, op.of.x, op.residual, op.y);
  const SweepPlan plan(context, op.of.rows, op.of.channels, packs ? full_width<T> : 1);
  launch(context, packs ? normalize_kernel<full_width<T>, T> : normalize_kernel<1, T>,
         {plan.blocks}, op, plan.sweep);
}
PARSIMONY_RUN_TYPED(Normalize, compute)

template <class T>
void compute(Context& context, const NormalizeSumsOf<T>& op) {
  const bool packs = packs_of<full_width<T>>(op.of.channels, op.of.x, op.y, op.dy);
  const SweepPlan plan(context, op.of.rows, op.of.channels, packs ? full_width<T> : 1);
  const Scratch<Pair> parts(context.workspace(), Index{plan.blocks.x} * op.of.channels);
  launch(context, packs ? normalize_sums_kernel<full_width<T>, T> : normalize_sums_kernel<1, T>,
         {plan.blocks}, op, plan.sweep, parts.data());
  sum_columns<Pair>(
      context, static_cast<int>(plan.blocks.x), op.of.channels,
      [=, all = parts.data()] __device__(int part, Index c) {
        return all[Index{part} * op.of.channels + c];
      },
      [=] __device__(Index c, Pair sums) {
        op.dbias[c] = static_cast<float>(sums.first);
        op.dweight[c] =
            static_cast<float>(sums.second) * op.of.channel(static_cast<int>(c)).inverse_deviation;
      });
}
PARSIMONY_RUN_TYPED(NormalizeSums, compute)

template <class T>
void compute(Context& context, const NormalizeBackwardOf<T>& op) {
  const bool packs =
      packs_of<full_width<T>>(op.of.channels, op.of.x, op.y, op.dy, op.dx, op.dresidual);
  const SweepPlan plan(context, op.of.rows, op.of.channels, packs ? full_width<T> : 1);
  launch(context,
         packs ? normalize_backward_kernel<full_width<T>, T> : normalize_backward_kernel<1, T>,
         {plan.blocks}, op, plan.sweep);
}
PARSIMONY_RUN_TYPED(NormalizeBackward, compute)

}  // namespace parsimony::cuda
