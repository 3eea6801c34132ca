#include "benchmarks/cuda/ladder.h"
#include "kernels/cuda/cluster/scores.cuh"

namespace parsimony::cuda {
namespace {

// 1. A thread takes a row, and reads it again from global memory for every centre.
void naive(Context& context, const Assign& op) {
  for_each(context, op.rows.count, [=] __device__(Index row) {
    Least best{INFINITY, 0};
    for (int k = 0; k < op.k; ++k) {
      float distance = 0;
      for (int d = 0; d < op.rows.dim; ++d) {
        const float difference =
            op.x[op.rows.offset(static_cast<int>(row), d)] - op.centers[Index{k} * op.rows.dim + d];
        distance += difference * difference;
      }
      best += {distance, k};
    }
    op.labels[row] = best.index;
  });
}

// Steps 2 and 3 are one kernel. A block of 16 x 16 threads copies 32 columns of its rows and
// centres to shared memory, and a thread measures Side rows against Side centres from there.
constexpr int across = 16, tile_depth = 32;

template <int Count>
using SharedTile = float[Count][tile_depth + 1];  // the extra column avoids bank conflicts

// Neighbouring threads read neighbouring columns. Zeros fill what is past the edge.
template <int Count>
__device__ void copy_tile(const Rows& rows, const float* from, int first_row, int first_column,
                          SharedTile<Count>& tile) {
  for (int i = warp_id(); i < Count; i += usual_threads / warp_size) {
    const int row = first_row + i, column = first_column + lane_id();
    tile[i][lane_id()] = row < rows.count && column < rows.dim ? from[rows.offset(row, column)] : 0;
  }
}

template <int Side>
__global__ void __launch_bounds__(usual_threads, 2) tiled_kernel(Assign op) {
  constexpr int count = across * Side;
  struct Tiles {
    SharedTile<count> rows, centers;
  };
  Tiles& tiles = block_shared<Tiles>();
  const int first_row = static_cast<int>(blockIdx.x) * count, my_row = thread_id() / across,
            my_center = thread_id() % across;
  Least best[Side];
  for (Least& least : best) least = {INFINITY, 0};

  for (int first_center = 0; first_center < op.k; first_center += count) {
    float distances[Side][Side] = {};
    for (int column = 0; column < op.rows.dim; column += tile_depth) {
      copy_tile<count>(op.rows, op.x, first_row, column, tiles.rows);
      copy_tile<count>({op.k, op.rows.dim}, op.centers, first_center, column, tiles.centers);
      __syncthreads();  // the tiles are whole
      for (int d = 0; d < tile_depth; ++d) {
#pragma unroll
        for (int at = 0; at < Side * Side; ++at) {
          const int i = at / Side, j = at % Side;
          const float difference =
              tiles.rows[my_row + across * i][d] - tiles.centers[my_center + across * j][d];
          distances[i][j] += difference * difference;
        }
      }
      __syncthreads();  // nobody still reads them
    }
#pragma unroll
    for (int at = 0; at < Side * Side; ++at) {
      const int i = at / Side, j = at % Side, center = first_center + my_center + across * j;
      if (center < op.k) best[i] += {distances[i][j], center};
    }
  }
#pragma unroll
  for (int i = 0; i < Side; ++i) {
    const int row = first_row + my_row + across * i, label = warp_total<across>(best[i]).index;
    if (my_center == 0 && row < op.rows.count) op.labels[row] = label;
  }
}

template <int Side>
void tiled(Context& context, const Assign& op) {
  launch(context, tiled_kernel<Side>, {dim3(ceil_div(op.rows.count, across * Side))}, op);
}

// 4. The scores |mu|^2 - 2 x.mu are a matrix product, so the tensor cores can make them.
// 5. Hopper's wgmma makes the same product straight from shared memory, while threads do other
// work.
template <class Problem>
__global__ void __launch_bounds__(ScoreTile::threads, 1)
    product_kernel(const __grid_constant__ Problem scoring, const __grid_constant__ Assign op) {
  if (Problem::multiplier == Multiplier::wgmma && !compiled_with_wgmma()) return __trap();
  const int first_row = static_cast<int>(blockIdx.x) * ScoreTile::rows;
  Least best[ScoreTile::thread_rows];
  for (Least& least : best) least = {INFINITY, 0};
  for (int first = 0; first < op.k; first += ScoreTile::columns) {
    __syncthreads();  // the last tile's stages and norms have been read
    Scores scores = score_tile(
        scoring,
        {0, first_row, first, 0, ceil_div(op.rows.dim, stage_depth_of(Problem::multiplier))});
#pragma unroll
    for (int i = 0; i < ScoreTile::thread_rows; ++i) {
#pragma unroll
      for (int j = 0; j < ScoreTile::thread_columns; ++j)
        best[i] += {scores.of(i, j), first + ScoreTile::column(j)};
    }
  }
#pragma unroll
  for (int i = 0; i < ScoreTile::thread_rows; ++i) {
    const int row = first_row + ScoreTile::row(i), label = warp_total<4>(best[i]).index;
    if (lane_id() % 4 == 0 && row < op.rows.count) op.labels[row] = label;
  }
}

template <Multiplier M>
void product(Context& context, const Assign& op) {
  with_scoring<M>(op, Matrix::of(op.centers, op.k, op.rows.dim, op.rows.dim),
                  [&]<class Problem>(const Problem& scoring) {
                    launch(context, product_kernel<Problem>,
                           {dim3(ceil_div(op.rows.count, ScoreTile::rows)), ScoreTile::threads,
                            Problem::shared_floats},
                           scoring, op);
                  });
}

void with_mma(Context& context, const Assign& op) {
  context.precision() == Precision::tf32 ? product<Multiplier::mma>(context, op)
                                         : product<Multiplier::three_pass>(context, op);
}

// Without Hopper, TF32 or 16-byte vectors this is step 4 again.
void with_wgmma(Context& context, const Assign& op) {
  const bool vectors = packs_of_four(op.rows.dim, op.x, op.centers) &&
                       (op.rows.interleave == 1 || op.rows.interleave % 4 == 0);
  vectors&& context.may_use_tf32(FastPath::wgmma) ? product<Multiplier::wgmma>(context, op)
                                                  : with_mma(context, op);
}

}  // namespace

const std::vector<Rung>& ladder() {
  static const std::vector<Rung> rungs = {{"1-naive", naive},        {"2-shared", tiled<1>},
                                          {"3-registers", tiled<4>}, {"4-tensor-cores", with_mma},
                                          {"5-wgmma", with_wgmma},   {"6-shipped", run}};
  return rungs;
}

}  // namespace parsimony::cuda
