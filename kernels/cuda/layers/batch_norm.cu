// Batch normalisation's general kernels, on the grid of batch_norm.cuh. A thread works out its own
// channels' constants, and then takes one row after another.
#include "kernels/cuda/layers/batch_norm.cuh"

namespace parsimony::cuda {
namespace {

// Eight channels' constants need more registers than four's.
constexpr int sweeping_blocks(int width) { return width > 4 ? 2 : 3; }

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
__global__ void __launch_bounds__(usual_threads, resident_blocks(sweeping_blocks(Width)))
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

template <class T>
SweepPlan general_plan(const Context& context, int rows, int channels, bool packs) {
  const int width = packs ? full_width<T> : 1;
  return {context, rows, channels, width, 2, sweeping_blocks(width)};
}

template <class T>
void run_general(Context& context, const ChannelMomentsOf<T>& op) {
  const bool packs = suits_packs(op);
  sum_by(packs ? moments_kernel<full_width<T>, T> : moments_kernel<1, T>, context, op,
         general_plan<T>(context, op.rows, op.channels, packs));
}

template <class T>
void run_general(Context& context, const NormalizeOf<T>& op) {
  const bool packs = suits_packs(op);
  const SweepPlan plan = general_plan<T>(context, op.of.rows, op.of.channels, packs);
  launch(context, packs ? normalize_kernel<full_width<T>, T> : normalize_kernel<1, T>,
         {plan.blocks}, op, plan.sweep);
}

template <class T>
void run_general(Context& context, const NormalizeSumsOf<T>& op) {
  const bool packs = suits_packs(op);
  sum_by(packs ? normalize_sums_kernel<full_width<T>, T> : normalize_sums_kernel<1, T>, context, op,
         general_plan<T>(context, op.of.rows, op.of.channels, packs));
}

template <class T>
void run_general(Context& context, const NormalizeBackwardOf<T>& op) {
  const bool packs = suits_packs(op);
  const SweepPlan plan = general_plan<T>(context, op.of.rows, op.of.channels, packs);
  launch(context,
         packs ? normalize_backward_kernel<full_width<T>, T> : normalize_backward_kernel<1, T>,
         {plan.blocks}, op, plan.sweep);
}

template <class Op>
Candidates<Op> ways_to_normalize() {
  return {
      {"wide", [](Context&, const Op& op) { return fit_if(suits_packs(op), false); }, run_wide<Op>},
      {"general", always, [](Context& context, const Op& op) { run_general(context, op); }}};
}

}  // namespace

#define PARSIMONY_NORMALIZING(Op)                             \
  template <class T>                                          \
  constexpr auto ways_of_##Op = ways_to_normalize<Op##Of<T>>; \
  PARSIMONY_CHOOSE_AMONG(Op, ways_of_##Op)                    \
  PARSIMONY_RUN_TYPED(Op, run_chosen)

PARSIMONY_NORMALIZING(ChannelMoments)
PARSIMONY_NORMALIZING(Normalize)
PARSIMONY_NORMALIZING(NormalizeSums)
PARSIMONY_NORMALIZING(NormalizeBackward)

}  // namespace parsimony::cuda
