// What the batch normalisation kernels (kernels/batch_norm.h) share.
//
// The grid is (parts of the rows, slabs of channels). A thread keeps 16 bytes of neighbouring
// channels, or one where they are not aligned, and streams down every few rows. A block's sums meet
// in shared memory, and a second kernel adds the parts.
#pragma once

#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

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

  // A thread has at least `least_rows`, and a multiprocessor at most `resident` blocks.
  SweepPlan(const Context& context, int rows, int channels, int width, int least_rows, int resident)
      : sweep{rows, channels, 1} {
    while (sweep.across < warp_size && sweep.across * width < channels) sweep.across *= 2;
    const int slabs = ceil_div(channels, sweep.across * width);
    blocks = dim3(std::min(ceil_div(rows, least_rows * usual_threads / sweep.across),
                           std::max(resident * context.multiprocessors() / slabs, 1)),
                  slabs);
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

template <class T>
void add_parts_of(Context& context, const ChannelMomentsOf<T>& op, const Pair* parts, int count) {
  sum_columns<Pair>(
      context, count, op.channels,
      [=] __device__(int part, Index c) { return parts[Index{part} * op.channels + c]; },
      [=] __device__(Index c, Pair sums) {
        op.finish(static_cast<int>(c), op.x[c], sums.first, sums.second);
      });
}

template <class T>
void add_parts_of(Context& context, const NormalizeSumsOf<T>& op, const Pair* parts, int count) {
  sum_columns<Pair>(
      context, count, op.of.channels,
      [=] __device__(int part, Index c) { return parts[Index{part} * op.of.channels + c]; },
      [=] __device__(Index c, Pair sums) {
        op.dbias[c] = static_cast<float>(sums.first);
        op.dweight[c] =
            static_cast<float>(sums.second) * op.of.channel(static_cast<int>(c)).inverse_deviation;
      });
}

template <class Op>
void sum_by(void (*kernel)(Op, RowSweep, Pair*), Context& context, const Op& op,
            const SweepPlan& plan) {
  const Scratch<Pair> parts(context.workspace(), Index{plan.blocks.x} * plan.sweep.channels);
  launch(context, kernel, {plan.blocks}, op, plan.sweep, parts.data());
  add_parts_of(context, op, parts.data(), static_cast<int>(plan.blocks.x));
}

template <class T>
bool suits_packs(const ChannelMomentsOf<T>& op) {
  return packs_of<full_width<T>>(op.channels, op.x);
}
template <class T>
bool suits_packs(const NormalizeOf<T>& op) {
  return packs_of<full_width<T>>(op.of.channels, op.of.x, op.residual, op.y);
}
template <class T>
bool suits_packs(const NormalizeSumsOf<T>& op) {
  return packs_of<full_width<T>>(op.of.channels, op.of.x, op.y, op.dy);
}
template <class T>
bool suits_packs(const NormalizeBackwardOf<T>& op) {
  return packs_of<full_width<T>>(op.of.channels, op.of.x, op.y, op.dy, op.dx, op.dresidual);
}

// In batch_norm_wide.cu, for operations that suit packs.
template <class Op>
void run_wide(Context& context, const Op& op);

}  // namespace parsimony::cuda
