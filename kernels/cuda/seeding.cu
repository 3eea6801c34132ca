// k-means++: distances to one new centre, and the draw of the next with Thrust.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/transform_reduce.h>

#include "kernels/cuda/scores.cuh"

namespace parsimony::cuda {
namespace {

__device__ void keep_nearer(const NearestDistance& op, int row, float distance) {
  if (op.first || distance < op.distances[row]) op.distances[row] = distance;
}

// One block per row.
__global__ void __launch_bounds__(1024) long_distance_kernel(NearestDistance op) {
  const int row = static_cast<int>(blockIdx.x);
  const float distance =
      block_total(distance_terms(op.rows, op.x, row, op.center, thread_id(), block_threads()));
  if (thread_id() == 0) keep_nearer(op, row, distance);
}

struct TicketOfRow {
  DrawRow op;
  PARSIMONY_HD Ticket operator()(int row) const { return op.ticket(row); }
};

struct BetterTicket {
  PARSIMONY_HD Ticket operator()(const Ticket& a, const Ticket& b) const {
    return b.beats(a) ? b : a;
  }
};

// Spares Thrust a cudaMalloc in every draw.
struct WorkspaceAllocator {
  using value_type = char;
  Workspace& workspace;

  char* allocate(std::ptrdiff_t bytes) const { return static_cast<char*>(workspace.push(bytes)); }
  void deallocate(char*, std::size_t) const { workspace.pop(); }
};

}  // namespace

void run(Context& context, const NearestDistance& op) {
  if (op.rows.dim >= 8192)
    return launch(context, long_distance_kernel, {dim3(op.rows.count), 1024}, op);
  for_each(context, Index{op.rows.count} * warp_size, [=] __device__(Index i) {
    const int row = static_cast<int>(i / warp_size);
    const float distance =
        warp_total(distance_terms(op.rows, op.x, row, op.center, lane_id(), warp_size));
    if (lane_id() == 0) keep_nearer(op, row, distance);
  });
}

void run(Context& context, const DrawRow& op) {
  WorkspaceAllocator allocator{context.workspace()};
  const thrust::counting_iterator<int> first(0);
  *op.winner =
      thrust::transform_reduce(thrust::cuda::par(allocator).on(context.stream()), first,
                               first + op.count, TicketOfRow{op}, Ticket{}, BetterTicket{});
  context.count_launch();
}

void run(Context& context, const CopyRow& op) {
  for_each(context, op.rows.dim, [=] __device__(Index d) {
    op.to[d] = op.x[op.rows.offset(op.row, static_cast<int>(d))];
  });
}

}  // namespace parsimony::cuda
