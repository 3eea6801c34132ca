// The two ends of a training step. Both read the step count from the device, so that one graph
// serves every step.
#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {
namespace {

// The grid is (images, parts of an image), and a thread takes every few elements of its part.
__global__ void __launch_bounds__(usual_threads)
    gather_kernel(GatherBatch op, Divisor by_channels, Divisor by_width) {
  auto& pick = block_shared<GatherBatch::Pick>();
  const int slot = static_cast<int>(blockIdx.x);
  if (thread_id() == 0) {
    pick = op.pick(slot);
    if (blockIdx.y == 0) op.batch_labels[slot] = op.labels[pick.image];
  }
  __syncthreads();
  for (int at = static_cast<int>(blockIdx.y) * usual_threads + thread_id(); at < op.image_size();
       at += static_cast<int>(gridDim.y) * usual_threads) {
    const auto [pixel, channel] = by_channels.divide(at);
    const auto [row, column] = by_width.divide(pixel);
    op.x[Index{slot} * op.image_size() + at] = op.value(pick, row, column, channel);
  }
}

template <int Width>
__global__ void __launch_bounds__(usual_threads) sgd_kernel(SgdStep op) {
  const auto rate = static_cast<float>(op.schedule.at(*op.step));
  for (Index at = first_item() * Width; at < op.count; at += item_stride() * Width) {
    const auto gradient = load<Pack<Width>>(op.gradient + at);
    auto velocity = load<Pack<Width>>(op.velocity + at),
         weights = load<Pack<Width>>(op.weights + at);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      velocity[i] = op.momentum * velocity[i] + gradient[i] +
                    (at + i < op.decayed ? op.weight_decay * weights[i] : 0);
      weights[i] -= rate * velocity[i];
    }
    store(op.velocity + at, velocity);
    store(op.weights + at, weights);
  }
}

// One warp.
__global__ void finish_kernel(FinishStep op) {
  bool diverged = false;
  for (int i = lane_id(); i < op.count; i += warp_size) {
    op.totals[i] += op.metrics[i];
    diverged = diverged || !isfinite(op.metrics[i]);
  }
  diverged = __ballot_sync(whole_warp, diverged) != 0;
  if (lane_id() > 0) return;
  ++*op.step;
  if (diverged && *op.diverged_at == 0) *op.diverged_at = *op.step;
}

}  // namespace

void run(Context& context, const GatherBatch& op) {
  const int parts = std::min(ceil_div(op.image_size(), 4 * usual_threads), 32);
  launch(context, gather_kernel, {dim3(op.batch, parts)}, op, Divisor(op.channels),
         Divisor(op.width));
}

void run(Context& context, const SgdStep& op) {
  const bool packs = packs_of_four(op.count, op.gradient, op.velocity, op.weights);
  launch(context, packs ? sgd_kernel<4> : sgd_kernel<1>,
         {dim3(blocks_for(context, packs ? op.count / 4 : op.count))}, op);
}

void run(Context& context, const FinishStep& op) {
  launch(context, finish_kernel, {dim3(1), warp_size}, op);
}

}  // namespace parsimony::cuda
