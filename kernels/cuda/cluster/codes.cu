// Codes, and nearest centres through them. A warp takes a row in both kernels.
//
// To encode it, each lane takes every 32nd axis. To label it, each lane bounds every 32nd centre by
// a product of bytes, and the whole warp measures those that are left, the least bound first.
#include "kernels/cuda/cluster/distance.cuh"
#include "kernels/kmeans/codes.h"

namespace parsimony::cuda {
namespace {

__device__ float part_along(const Encode& op, const float* x, int axis) {
  if (!op.axes) return axis < op.dim ? x[axis] - op.origin[axis] : 0;
  float sum = 0;
  for (int first = 0; first < op.dim; first += projection_run) {
    float of_run = 0;
    for (int d = first; d < min(first + projection_run, op.dim); ++d)
      of_run += (x[d] - op.origin[d]) * op.axes[Index{d} * op.width + axis];
    sum += of_run;
  }
  return sum;
}

// `along` has room for the row's parts, and a lane reads back only its own.
__device__ void encode_row(const Encode& op, Index row, float* along) {
  const float* const x = op.x + row * op.dim;
  float whole = 0, leading = 0, errors = 0;
  for (int d = lane_id(); d < op.dim; d += warp_size)
    whole += (x[d] - op.origin[d]) * (x[d] - op.origin[d]);
  Least negated{0, 0};
  for (int j = lane_id(); j < op.width; j += warp_size) {
    along[j] = part_along(op, x, j);
    negated += {-fabsf(along[j]), 0};
  }
  const float steps = op.steps_per_unit(-warp_total(negated).value), scale = 1 / steps;
  for (int j = lane_id(); j < op.width; j += warp_size) {
    const float level = fminf(fmaxf(rintf(along[j] * steps), -row_levels), row_levels);
    op.bytes[row * op.width + j] = static_cast<std::uint8_t>(zero_byte + level);
    leading += along[j] * along[j];
    errors += (along[j] - scale * level) * (along[j] - scale * level);
  }
  const CodeLengths lengths =
      op.lengths_from(scale, warp_total(whole), warp_total(leading), warp_total(errors));
  if (lane_id() == 0) lengths.store(op.lengths, row);
}

__device__ int product_of_bytes(const std::uint8_t* a, const std::uint8_t* b, int width) {
  const auto as_signed = [](unsigned word) { return static_cast<int>(word ^ 0x80808080); };
  int sum = 0;
  for (int j = 0; j < width; j += code_multiple) {
    const auto left = load<Pack<4, unsigned>>(a + j), right = load<Pack<4, unsigned>>(b + j);
#pragma unroll
    for (int i = 0; i < 4; ++i) sum = __dp4a(as_signed(left[i]), as_signed(right[i]), sum);
  }
  return sum;
}

__device__ void label_by_codes(const AssignByCodes& op, Index row) {
  const CodeLengths lengths = CodeLengths::at(op.rows.lengths, row);
  WarpNearest<float> nearest(op.assign, static_cast<int>(row));
  for (int first = 0; first < op.assign.k; first += warp_size) {
    const int center = first + lane_id();
    Least mine = Least::none();
    if (center < op.assign.k) {
      const int product = product_of_bytes(op.rows.bytes + row * op.width,
                                           op.centers.bytes + Index{center} * op.width, op.width);
      mine = {distance_bound(lengths, CodeLengths::at(op.centers.lengths, center), product),
              center};
    }
    for (Least next = warp_total(mine); next.value < nearest.distance(); next = warp_total(mine)) {
      nearest.offer(next.index);
      if (next.index == center) mine = Least::none();
    }
  }
  if (lane_id() == 0) op.assign.labels[row] = nearest.label();
}

}  // namespace

void run(Context& context, const Encode& op) {
  constexpr int blocks = 2;
  const Index threads = Index{op.count} * warp_size;
  const Index warps = Index{blocks_for(context, threads, blocks)} * usual_threads / warp_size;
  const Scratch<float> room(context.workspace(), warps * op.width);
  for_each<blocks>(context, threads, [=, along = room.data()] __device__(Index i) {
    encode_row(op, i / warp_size, along + first_item() / warp_size * op.width);
  });
}

void run(Context& context, const AssignByCodes& op) {
  for_each<2>(context, Index{op.assign.rows.count} * warp_size,
              [=] __device__(Index i) { label_by_codes(op, i / warp_size); });
}

}  // namespace parsimony::cuda
