// Moving the centres, and the penalty and its gradient at the new ones.
//
// Update: a block takes a slab of 32 columns (update.cuh). Long rows give enough slabs to fill the
// GPU, and each block then smooths its own. Short rows are also cut into parts, whose sums a second
// kernel adds in order. Penalty: a thread takes four neighbouring elements (pull.cuh).
#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/pull.cuh"
#include "kernels/cuda/update.cuh"

namespace parsimony::cuda {
namespace {

constexpr int most_clusters = 256;  // per block; more are taken in further blocks

struct UpdatePlan {
  int rows_per_part, parts;
  bool four_rows_adjoin;
  float* sums;   // parts x k x dim
  int* members;  // parts x k
};

// The grid is (slabs, parts, runs of clusters).
__global__ void __launch_bounds__(128) update_kernel(UpdateCenters op, UpdatePlan plan) {
  const int part = static_cast<int>(blockIdx.y), first_row = part * plan.rows_per_part;
  const int first_cluster = static_cast<int>(blockIdx.z) * most_clusters;
  const Slab slab{static_cast<int>(blockIdx.x) * warp_size,
                  first_row,
                  first_row + min(plan.rows_per_part, op.rows.count - first_row),
                  first_cluster,
                  min(most_clusters, op.k - first_cluster),
                  plan.four_rows_adjoin};
  sum_slab(op, slab, [&](int cluster, int column, float sum, int members) {
    if (plan.parts == 1) return smooth(op, cluster, column, sum, members);
    const Index line = Index{part} * op.k + cluster;
    plan.sums[line * op.rows.dim + column] = sum;
    if (column == 0) plan.members[line] = members;
  });
}

// A small dense layer is one tile, so one block does all three stages and barriers replace
// launches.
template <Precision P>
__global__ void __launch_bounds__(ScoreTile::threads)
    small_loss_kernel(const __grid_constant__ Scoring<SumOverCells<Matrix>> scoring,
                      UpdateCenters update, Pull pull) {
  const Rows& rows = update.rows;
  assign_tile<P>(scoring, 0);
  for (int first_column = 0; first_column < rows.dim; first_column += warp_size) {
    __syncthreads();  // the labels are written, and the last slab's sums are read
    sum_slab(update, {first_column, 0, rows.count, 0, update.k, false},
             [&](int cluster, int column, float sum, int members) {
               smooth(update, cluster, column, sum, members);
             });
  }
  __syncthreads();  // the centres have moved
  double squares = 0;
  for (int at = thread_id(); at < rows.size(); at += block_threads()) squares += pull.apply<1>(at);
  squares = block_total(squares);
  if (thread_id() == 0) pull(squares);
}

}  // namespace

template <int Width>
void run_penalty(Context& context, const ClusterPenalty& op) {
  const Pull pull(op);
  sum_over(
      context, op.rows.size() / Width,
      [=] __device__(Index i) { return pull.apply<Width>(static_cast<int>(i) * Width); }, pull);
}

void run(Context& context, const ClusterPenalty& op) {
  Pull::suits_packs(op) ? run_penalty<4>(context, op) : run_penalty<1>(context, op);
}

void run(Context& context, const UpdateCenters& op) {
  const Rows& rows = op.rows;
  const int slabs = ceil_div(rows.dim, warp_size), runs = ceil_div(op.k, most_clusters),
            clusters = std::min(op.k, most_clusters);
  const int threads = clusters <= 128 ? 128 : 64;  // at most 65 KiB of sums
  // A part writes k sums, which should be less than the rows that it reads.
  const int wanted_parts = std::clamp(ceil_div(2 * context.multiprocessors(), slabs), 1,
                                      std::max(rows.count / (2 * op.k), 1));
  const int rows_per_part = round_up(ceil_div(rows.count, wanted_parts), Slab::rows_at_once),
            parts = ceil_div(rows.count, rows_per_part);

  const Index size = Index{op.k} * rows.dim, stored_parts = parts > 1 ? parts : 0;
  const Scratch<float> sums(context.workspace(), stored_parts * size);
  const Scratch<int> members(context.workspace(), stored_parts * op.k);
  const UpdatePlan plan{rows_per_part, parts, packs_of_four(rows.interleave, op.x), sums.data(),
                        members.data()};
  launch(context, update_kernel,
         {dim3(slabs, parts, runs), threads, Slab::shared_floats(clusters, threads)}, op, plan);
  if (parts == 1) return;

  const Divisor by_dim(rows.dim);
  sum_columns<Pair>(
      context, parts, size,
      [=] __device__(int part, Index i) {
        const int cluster = by_dim.divide(static_cast<int>(i)).quotient;
        return Pair{plan.sums[part * size + i],
                    static_cast<double>(plan.members[Index{part} * op.k + cluster])};
      },
      [=] __device__(Index i, Pair total) {
        const auto [cluster, column] = by_dim.divide(static_cast<int>(i));
        smooth(op, cluster, column, static_cast<float>(total.first),
               static_cast<int>(total.second));
      });
}

void run(Context& context, const ClusterLoss& op) {
  const Rows& rows = op.assign.rows;
  if (rows.interleave > 1 || std::max({rows.count, rows.dim, op.assign.k}) > ScoreTile::rows) {
    run(context, op.assign);
    run(context, op.update);
    return run(context, op.pull);
  }
  with_scoring(
      op.assign, context.precision(), [&]<class Problem, class P>(const Problem& scoring, P) {
        if constexpr (std::is_same_v<Problem, Scoring<SumOverCells<Matrix>>>) {
          const std::size_t shared = std::max<std::size_t>(
              Problem::shared_floats, Slab::shared_floats(op.update.k, ScoreTile::threads));
          launch(context, small_loss_kernel<P::value>, {dim3(1), ScoreTile::threads, shared},
                 scoring, op.update, Pull(op.pull));
        }
      });
}

}  // namespace parsimony::cuda
