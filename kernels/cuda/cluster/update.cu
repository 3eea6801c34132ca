// UpdateCenters for up to 256 clusters, with every load of a block in flight at once.
//
// A block copies 256 rows of its slab (update.cuh) to shared memory, and meanwhile sorts their
// numbers by cluster. A warp owns every 8th cluster and a lane a column, so the sums stay in
// registers and have a fixed order.
#include "kernels/cuda/cluster/update.cuh"

namespace parsimony::cuda {
namespace {

constexpr int tile_rows = usual_threads, update_warps = tile_rows / warp_size;
constexpr int tile_pitch = warp_size + 1;  // both a row and a column cover the banks

// The rows of a tile, cluster by cluster and in their own order within each.
struct Membership {
  unsigned bits[update_warps][tile_rows];  // which of a warp's rows each cluster has
  int first[tile_rows], count[tile_rows], placed;
  int rows[tile_rows];

  // A thread brings its row's label, or -1, and also looks after the cluster of its own number.
  __device__ void sort(int label) {
#pragma unroll
    for (auto& of_warp : bits) of_warp[thread_id()] = 0;
    if (thread_id() == 0) placed = 0;
    __syncthreads();
    if (label >= 0) atomicOr(&bits[warp_id()][label], 1U << lane_id());
    __syncthreads();
    const int members = count[thread_id()] = members_in(update_warps, thread_id());
    first[thread_id()] = members > 0 ? atomicAdd(&placed, members) : 0;
    __syncthreads();
    if (label < 0) return;
    const unsigned before_me = bits[warp_id()][label] & ((1U << lane_id()) - 1);
    rows[first[label] + members_in(warp_id(), label) + __popc(before_me)] = thread_id();
  }
  __device__ int members_in(int warps, int cluster) const {
    int total = 0;
#pragma unroll
    for (int warp = 0; warp < update_warps; ++warp)
      total += warp < warps ? __popc(bits[warp][cluster]) : 0;
    return total;
  }
};

// Neighbouring lanes read neighbouring addresses: along a row, or across interleaved rows.
template <class T>
__device__ void start_tile(const UpdateCentersOf<T>& op, const Divisor& by_interleave,
                           int first_row, int count, float* tile) {
  const Rows& rows = op.rows;
  const int first_column = block_id() * warp_size,
            columns = min(warp_size, rows.dim - first_column);
  if (rows.interleave == 1) {
    const T* const from = op.x + first_column + lane_id();
#pragma unroll 4
    for (int row = warp_id(); lane_id() < columns && row < count; row += update_warps)
      copy_async<1>(tile + row * tile_pitch + lane_id(), from + (first_row + row) * rows.dim, true);
  } else if (thread_id() < count) {
    const auto [image, channel] = by_interleave.divide(first_row + thread_id());
    const T* const from = op.x + ((image * rows.dim + first_column) * rows.interleave + channel);
#pragma unroll 4
    for (int i = 0; i < columns; ++i)
      copy_async<1>(tile + thread_id() * tile_pitch + i, from + i * rows.interleave, true);
  }
  commit_copies();
}

// Summing differences from the first row keeps float32 accurate when the rows are alike.
__device__ double sum_of_members(const float* column, const int* rows, int count) {
  const float first = column[rows[0] * tile_pitch];
  float differences = 0;
#pragma unroll 4
  for (int i = 1; i < count; ++i) differences += column[rows[i] * tile_pitch] - first;
  return double{first} * count + differences;
}

template <int Owned, class T>
__global__ void __launch_bounds__(tile_rows, resident_blocks(Owned <= 16 ? 3 : 2))
    update_kernel(const __grid_constant__ UpdatePlan<T> plan, Divisor by_interleave) {
  const UpdateCentersOf<T>& op = plan.op;
  Membership& membership = block_shared<Membership>();
  float* const tile = dynamic_shared();
  const int column = block_id() * warp_size + lane_id(), end = plan.end_row();
  const auto cluster = [](int i) { return update_warps * i + warp_id(); };
  double sums[Owned] = {};
  int members = 0;  // lane i counts for the warp's cluster i

  for (int first = plan.first_row(); first < end; first += tile_rows) {
    const int count = min(tile_rows, end - first);
    const int label = thread_id() < count ? op.labels[first + thread_id()] : -1;
    __syncthreads();  // the last tile has been read
    start_tile(op, by_interleave, first, count, tile);
    membership.sort(label);
    wait_for_copies<0>();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Owned; ++i) {
      if (const int found = membership.count[cluster(i)]; found > 0) {
        sums[i] +=
            sum_of_members(tile + lane_id(), membership.rows + membership.first[cluster(i)], found);
        if (lane_id() == i) members += found;
      }
    }
  }

  if (block_id() == 0 && cluster(lane_id()) < op.k) plan.count(cluster(lane_id()), members);
  const auto exists = [&](int i) { return cluster(i) < op.k && column < op.rows.dim; };
  if (plan.parts > 1) {
#pragma unroll
    for (int i = 0; i < Owned; ++i) {
      if (exists(i)) store(plan.part_sum(cluster(i), column), static_cast<float>(sums[i]));
    }
    return;
  }
  // 16 loads, then their stores: a store between two loads would make the second wait. A
  // centre that keeps its place is neither read nor written.
  const unsigned moving = __ballot_sync(whole_warp, op.smoothing.moves(members));
  const auto moves = [&](int i) { return exists(i) && (moving >> i & 1) != 0; };
  const double share = per_member(members);
#pragma unroll
  for (int first = 0; first < Owned; first += 16) {
    float old[16];
#pragma unroll
    for (int i = first; i < first + 16; ++i)
      old[i - first] = moves(i) ? *plan.center(cluster(i), column) : 0;
#pragma unroll
    for (int i = first; i < first + 16; ++i) {
      if ((moving >> i & 1) == 0) continue;
      const double mean = __shfl_sync(whole_warp, share, i) * sums[i];
      if (exists(i)) store(plan.center(cluster(i), column), plan.smoothed(old[i - first], mean));
    }
  }
}

}  // namespace

template <class T>
void update_in_registers(Context& context, const UpdateCentersOf<T>& op) {
  const Rows& rows = op.rows;
  const bool few = op.k <= 16 * update_warps;
  const int wanted_parts =
      std::max((few ? 3 : 2) * context.multiprocessors() / ceil_div(rows.dim, warp_size), 1);
  const int rows_per_part = round_up(ceil_div(rows.count, wanted_parts), tile_rows);
  run_update<T>(context, {op, rows_per_part, ceil_div(rows.count, rows_per_part)},
                [&](const UpdatePlan<T>& plan, int slabs) {
                  launch(context, few ? update_kernel<16, T> : update_kernel<32, T>,
                         {dim3(slabs, plan.parts), tile_rows,
                          std::size_t{tile_pitch} * std::min(rows.count, tile_rows)},
                         plan, Divisor(rows.interleave));
                });
}

template <class T>
Candidates<UpdateCentersOf<T>> ways_to_update() {
  const auto if_few_clusters = [](Context&, const UpdateCentersOf<T>& op) {
    return fit_if(op.k <= tile_rows);
  };
  return {{"update-in-registers", if_few_clusters, update_in_registers<T>},
          {"general", always, run_general_update<T>}};
}

PARSIMONY_CHOOSE_AMONG(UpdateCenters, ways_to_update)

template <class T>
void compute(Context& context, const UpdateCentersOf<T>& op) {
  const CanWait while_the_forward_pass_goes_on(context, op.rows.size() > 100000);
  run_chosen(context, op);
}
PARSIMONY_RUN_TYPED(UpdateCenters, compute)

}  // namespace parsimony::cuda
