// The two ends of a training step. Both read the step count from the device, so that one graph
// serves every step.
#include "kernels/cuda/launch.cuh"

namespace parsimony::cuda {

// A warp takes up to 1,024 values of a row, so that finding the row is a small part of its work.
void run(Context& context, const GatherRows& op) {
  const int pieces = ceil_div(op.width, 1024);
  for_each<2>(context, Index{op.order.batch} * pieces * warp_size, [=] __device__(Index item) {
    const int piece = static_cast<int>(item / warp_size), slot = piece / pieces,
              first = piece % pieces * 1024 + lane_id(), image = op.image_for(slot);
    if (first == 0) op.order.batch_labels[slot] = op.order.labels[image];
    for (int i = first; i < min(first + 1024, op.width); i += warp_size)
      op.order.x[Index{slot} * op.width + i] = op.rows[Index{image} * op.width + i];
  });
}
namespace {

// The grid is (images, parts of an image). A thread loads four elements before it stores any, and
// works out the block's image for itself, which is no slower than waiting for another to.
template <bool Zooms>
__global__ void __launch_bounds__(usual_threads)
    gather_kernel(const __grid_constant__ GatherBatch op, Divisor by_channels, Divisor by_width) {
  const GatherBatch::Pick pick = op.pick(block_id());
  const int label = op.labels[pick.image];
  float* const x = op.x + Index{block_id()} * op.image_size();
  for (int first = static_cast<int>(blockIdx.y) * 4 * usual_threads + thread_id();
       first < op.image_size(); first += static_cast<int>(gridDim.y) * 4 * usual_threads) {
    float values[4];
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const auto [pixel, channel] =
          by_channels.divide(min(first + n * usual_threads, op.image_size() - 1));
      const auto [row, column] = by_width.divide(pixel);
      values[n] = Zooms ? op.zoomed_value(pick, row, column, channel)
                        : op.value(pick, row, column, channel);
    }
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      if (first + n * usual_threads < op.image_size()) x[first + n * usual_threads] = values[n];
    }
  }
  if (blockIdx.y == 0 && thread_id() == 0) op.batch_labels[block_id()] = label;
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
      const float g = gradient[i] + (at + i < op.decayed ? op.weight_decay * weights[i] : 0);
      velocity[i] = op.momentum * velocity[i] + g;
      weights[i] -= rate * (op.nesterov ? g + op.momentum * velocity[i] : velocity[i]);
    }
    store(op.velocity + at, velocity);
    store(op.weights + at, weights);
  }
}

__global__ void __launch_bounds__(usual_threads) adamw_kernel(AdamWStep op) {
  const AdamWStep::Factors factors = op.factors();
  for (Index i = first_item(); i < op.count; i += item_stride()) {
    const float g = op.gradient[i], weight = op.weights[i];
    const float mean = op.beta1 * op.mean[i] + (1 - op.beta1) * g,
                square = op.beta2 * op.mean_square[i] + (1 - op.beta2) * g * g;
    const float direction =
        factors.of_mean * mean / (sqrtf(factors.of_square * square) + op.epsilon);
    op.mean[i] = mean;
    op.mean_square[i] = square;
    op.weights[i] =
        weight - factors.rate * (direction + (i < op.decayed ? op.weight_decay * weight : 0));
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
  const int parts = std::min(ceil_div(op.image_size(), 4 * usual_threads),
                             ceil_div(8 * context.multiprocessors(), op.batch));
  launch(context, op.zooms() ? gather_kernel<true> : gather_kernel<false>, {dim3(op.batch, parts)},
         op, Divisor(op.channels), Divisor(op.width));
}

void run(Context& context, const SgdStep& op) {
  const bool packs = packs_of_four(op.count, op.gradient, op.velocity, op.weights);
  launch(context, packs ? sgd_kernel<4> : sgd_kernel<1>,
         {dim3(blocks_for(context, packs ? op.count / 4 : op.count))}, op);
}

void run(Context& context, const AdamWStep& op) {
  launch(context, adamw_kernel, {dim3(blocks_for(context, op.count, 8))}, op);
}

void run(Context& context, const FinishStep& op) {
  launch(context, finish_kernel, {dim3(1), warp_size}, op);
}

}  // namespace parsimony::cuda
