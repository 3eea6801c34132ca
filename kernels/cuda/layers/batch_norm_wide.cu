// Batch normalisation with many loads in flight and little set-up, on the grid of batch_norm.cuh.
//
// These passes only move memory, and a thread that waits for each row before it asks for the next
// cannot fill the bus. Here it asks for 16 bytes of four rows, of every array, before it uses any.
// Each channel's constants, with their divisions and square root, are worked out by one thread of
// the block, and the others read them from shared memory.
#include "kernels/cuda/layers/batch_norm.cuh"

namespace parsimony::cuda {
namespace {

constexpr int rows_in_flight = 4, wide_blocks = 2;

// Sixteen bytes as they were loaded. Widening them at once would double the registers that wait.
template <class T>
struct Loaded {
  Pack<4, std::uint32_t> words;

  __device__ float operator[](int i) const {
    if (!is_bf16<T>) return __uint_as_float(words[i % 4]);
    return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000);
  }
};

// Calls visit(element, each array's values there) for the thread's rows. A null array gives zeros.
template <class T, int Arrays, class Visit>
__device__ __forceinline__ void sweep_in_fours(const RowSweep& sweep,
                                               const T* const (&arrays)[Arrays],
                                               const Visit& visit) {
  const int at_once = usual_threads / sweep.across, channel = sweep.channel(full_width<T>);
  if (channel >= sweep.channels) return;
  // A tensor's elements can be counted in 31 bits, which leaves room for a last turn past its end.
  const unsigned size = sweep.rows * sweep.channels, apart = gridDim.x * at_once * sweep.channels;
#pragma unroll 1
  for (unsigned first =
           (block_id() * at_once + thread_id() / sweep.across) * sweep.channels + channel;
       first < size; first += rows_in_flight * apart) {
    Loaded<T> values[rows_in_flight][Arrays] = {};
#pragma unroll
    for (int n = 0; n < rows_in_flight * Arrays; ++n) {
      const unsigned at = first + n / Arrays * apart;
      if (at < size && (n % Arrays == 0 || arrays[n % Arrays]))
        values[n / Arrays][n % Arrays] = load<Loaded<T>>(arrays[n % Arrays] + at);
    }
#pragma unroll
    for (int n = 0; n < rows_in_flight; ++n) {
      if (first + n * apart < size) visit(first + n * apart, values[n]);
    }
  }
}

// `Count` constants for each of the thread's channels. of_channel(c) gives one channel's.
template <int Width, int Count>
struct SharedConstants {
  Pack<Width> of[Count];

  template <class OfChannel>
  __device__ __forceinline__ SharedConstants(const RowSweep& sweep, const OfChannel& of_channel) {
    auto& slab = block_shared<Pack<usual_threads>[Count]>();
    const int mine = static_cast<int>(blockIdx.y) * sweep.across * Width + thread_id();
    if (thread_id() < sweep.across * Width && mine < sweep.channels) {
      const std::array<float, Count> constants = of_channel(mine);
#pragma unroll
      for (int n = 0; n < Count; ++n) slab[n][thread_id()] = constants[n];
    }
    __syncthreads();
#pragma unroll
    for (int n = 0; n < Count; ++n)
      of[n] = load_floats<Width>(&slab[n][thread_id() % sweep.across * Width]);
  }
};

enum Constant {
  mean_of_channel,
  slope_of_channel,
  bias_of_channel,
  offset_of_channel,
  tilt_of_channel
};

// dy where the ReLU passed. The values are x, dy and y.
template <class Op, class Constants, class Values>
__device__ __forceinline__ float passed_at(int i, const Op& op, const Constants& c,
                                           const Values& values) {
  const float y = op.y ? values[2][i]
                       : c[slope_of_channel][i] * (values[0][i] - c[mean_of_channel][i]) +
                             c[bias_of_channel][i];
  return op.of.relu && !(y > 0) ? 0 : values[1][i];
}

template <class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(wide_blocks))
    wide_moments_kernel(ChannelMomentsOf<T> op, RowSweep sweep, Pair* parts) {
  constexpr int width = full_width<T>;
  Pack<width> sum{}, squares{};
  const auto pivot = load_floats<width>(op.x + min(sweep.channel(width), op.channels - width));
  sweep_in_fours<T>(sweep, {op.x}, [&](unsigned, const auto& values) {
#pragma unroll
    for (int i = 0; i < width; ++i) {
      const float x = values[0][i] - pivot[i];
      sum[i] += x;
      squares[i] += x * x;
    }
  });
  store_block_sums(sweep, sum, squares, parts);
}

template <class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(wide_blocks))
    wide_normalize_kernel(const __grid_constant__ NormalizeOf<T> op, RowSweep sweep) {
  constexpr int width = full_width<T>;
  const SharedConstants<width, 3> c(sweep, [&](int channel) {
    const ChannelStatistics batch = op.of.channel(channel);
    if (op.of.moments && block_id() == 0) op.update_running(channel, batch);
    return std::array{batch.mean, batch.slope, op.of.bias[channel]};
  });
  sweep_in_fours<T>(sweep, {op.of.x, op.residual}, [&](unsigned at, const auto& values) {
    Pack<width> y;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      y[i] = c.of[slope_of_channel][i] * (values[0][i] - c.of[mean_of_channel][i]) +
             c.of[bias_of_channel][i] + values[1][i];
      if (op.of.relu && y[i] < 0) y[i] = 0;
    }
    store_floats(op.y + at, y);
  });
}

template <class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(wide_blocks))
    wide_sums_kernel(const __grid_constant__ NormalizeSumsOf<T> op, RowSweep sweep, Pair* parts) {
  constexpr int width = full_width<T>;
  const SharedConstants<width, 3> c(sweep, [&](int channel) {
    const ChannelStatistics batch = op.of.channel(channel);
    return std::array{batch.mean, batch.slope, op.of.bias[channel]};
  });
  Pack<width> sum{}, products{};
  sweep_in_fours<T>(sweep, {op.of.x, op.dy, op.y}, [&](unsigned, const auto& values) {
#pragma unroll
    for (int i = 0; i < width; ++i) {
      const float g = passed_at(i, op, c.of, values);
      sum[i] += g;
      products[i] += g * (values[0][i] - c.of[mean_of_channel][i]);
    }
  });
  store_block_sums(sweep, sum, products, parts);
}

template <class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(wide_blocks))
    wide_backward_kernel(const __grid_constant__ NormalizeBackwardOf<T> op, RowSweep sweep) {
  constexpr int width = full_width<T>;
  const SharedConstants<width, 5> c(sweep, [&](int channel) {
    const ChannelStatistics batch = op.of.channel(channel);
    const auto [offset, tilt] = op.correction(channel, batch);
    return std::array{batch.mean, batch.slope, op.of.bias[channel], offset, tilt};
  });
  sweep_in_fours<T>(sweep, {op.of.x, op.dy, op.y}, [&](unsigned at, const auto& values) {
    Pack<width> g, dx;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      g[i] = passed_at(i, op, c.of, values);
      dx[i] = c.of[slope_of_channel][i] * g[i] - c.of[offset_of_channel][i] -
              c.of[tilt_of_channel][i] * (values[0][i] - c.of[mean_of_channel][i]);
    }
    if (op.dx) store_floats(op.dx + at, dx);
    if (op.dresidual) store_floats(op.dresidual + at, g);
  });
}

template <class T>
SweepPlan wide_plan(const Context& context, int rows, int channels) {
  return {context, rows, channels, full_width<T>, rows_in_flight, wide_blocks};
}

template <class T>
void launch_wide(Context& context, const ChannelMomentsOf<T>& op) {
  sum_by(wide_moments_kernel<T>, context, op, wide_plan<T>(context, op.rows, op.channels));
}
template <class T>
void launch_wide(Context& context, const NormalizeOf<T>& op) {
  const SweepPlan plan = wide_plan<T>(context, op.of.rows, op.of.channels);
  launch(context, wide_normalize_kernel<T>, {plan.blocks}, op, plan.sweep);
}
template <class T>
void launch_wide(Context& context, const NormalizeSumsOf<T>& op) {
  sum_by(wide_sums_kernel<T>, context, op, wide_plan<T>(context, op.of.rows, op.of.channels));
}
template <class T>
void launch_wide(Context& context, const NormalizeBackwardOf<T>& op) {
  const SweepPlan plan = wide_plan<T>(context, op.of.rows, op.of.channels);
  launch(context, wide_backward_kernel<T>, {plan.blocks}, op, plan.sweep);
}

}  // namespace

template <class Op>
void run_wide(Context& context, const Op& op) {
  launch_wide(context, op);
}

#define PARSIMONY_WIDE(Op)                                \
  template void run_wide(Context&, const Op##Of<float>&); \
  template void run_wide(Context&, const Op##Of<Bf16>&);

PARSIMONY_WIDE(ChannelMoments)
PARSIMONY_WIDE(Normalize)
PARSIMONY_WIDE(NormalizeSums)
PARSIMONY_WIDE(NormalizeBackward)

}  // namespace parsimony::cuda
