// labels[i] = argmin_k |x_i - mu_k|^2, in two kernels.
//
// The first scores rows against centres by a tile product (scores.cuh). A score is only known to
// within a bound, so each row keeps as candidates all the centres that could be its nearest. The
// second measures them directly, for the rows that have more than one.
//
// Many rows pass on a shortlist of bits. Few long rows would leave most of the GPU idle, so there
// the blocks share the depth and pass on their scores, and a whole block then labels each row.
#include "kernels/cuda/cluster/distance.cuh"
#include "kernels/cuda/cluster/scores.cuh"

namespace parsimony::cuda {
namespace {

constexpr int tile_side = ScoreTile::rows, most_listed_centers = 2048;

// How far a score may be from the true one.
struct ScoreError {
  float of_product, of_sum;  // relative

  // Factors keep 11 bits, rounded (or cut, for wgmma's centres), or 22 bits in three passes. The
  // tensor cores cut a sum at each step of 8.
  static ScoreError of(Multiplier multiplier, int depth_of_part, int parts) {
    if (multiplier == Multiplier::fma) {
      const float error = dot_product_error(2 * (depth_of_part + parts));
      return {error, error};
    }
    const float factors = multiplier == Multiplier::three_pass ? 0x1p-20F
                          : multiplier == Multiplier::mma      ? 0x1.01p-10F
                                                               : 0x1.81p-10F;
    const float sums = dot_product_error(depth_of_part / 2 + 2 * parts);
    return {factors + sums, sums};
  }
  __device__ float bound(float row_length, float center_length) const {
    return (2 * of_product * row_length + of_sum * center_length) * center_length;
  }
};

// One of a row's four lanes, for one tile of centres.
struct alignas(16) Shortlist {
  unsigned candidates;  // bit j is the lane's column j
  float least, limit;   // of the row's scores in this tile: the least lower and upper bounds
  int unused;
};

struct Lengths {
  float of_center[tile_side];
};

struct ScoresOutput {
  ScoreTable table;       // or, if its values are null:
  Shortlist* shortlists;  // rows x tiles of centres x 4
  ScoreError error;
};

__device__ __forceinline__ void store_shortlists(int row_count, int k, const TilePosition& at,
                                                 Scores& scores, const ScoresOutput& output) {
  auto& lengths = block_shared<Lengths>().of_center;
  if (thread_id() < ScoreTile::columns)
    lengths[thread_id()] = sqrtf(scores.center_norms[thread_id()]);
  __syncthreads();
  Shortlist lists[2] = {{0, INFINITY, INFINITY, 0}, {0, INFINITY, INFINITY, 0}};
  const float row_lengths[2] = {sqrtf(scores.row_norms[0]), sqrtf(scores.row_norms[1])};
#pragma unroll
  for (int n = 0; n < 2 * ScoreTile::thread_columns; ++n) {
    const int i = n % 2, j = n / 2;
    const float bound = output.error.bound(row_lengths[i], lengths[ScoreTile::column(j)]);
    lists[i].limit = fminf(lists[i].limit, scores.of(i, j) + bound);
    lists[i].least = fminf(lists[i].least, scores.of(i, j) -= bound);  // NaN past the last centre
  }
#pragma unroll
  for (int i = 0; i < ScoreTile::thread_rows; ++i) {
    Shortlist& list = lists[i];
    list.limit = fminf(list.limit, exchange(list.limit, 1));
    list.limit = fminf(list.limit, exchange(list.limit, 2));
#pragma unroll
    for (int j = 0; j < ScoreTile::thread_columns; ++j)
      list.candidates |= scores.of(i, j) <= list.limit ? 1U << j : 0;
    const Index row = at.row + ScoreTile::row(i),
                place = (row * ceil_div(k, tile_side) + at.column / tile_side) * 4 + lane_id() % 4;
    if (row < row_count) store(output.shortlists + place, list);
  }
}

__device__ __forceinline__ void store_part(const TilePosition& at, Scores& scores,
                                           const ScoreTable& table) {
  const int part = static_cast<int>(blockIdx.y), center = at.column + thread_id();
  if (at.row == 0 && thread_id() < tile_side && center < table.k)
    table.line(table.rows, part)[center] = scores.center_norms[thread_id()];
#pragma unroll
  for (int i = 0; i < ScoreTile::thread_rows; ++i) {
    const int row = at.row + ScoreTile::row(i);
    if (row >= table.rows) continue;
    float* const line = table.line(row, part);
    if (at.column == 0)
      store(line + table.norm_column() + ScoreTile::column(0), Pack<2>{{scores.row_norms[i]}});
#pragma unroll
    for (int j = 0; j < ScoreTile::thread_columns; j += 2) {
      const int column = at.column + ScoreTile::column(j);
      if (column < table.norm_column())
        store(line + column, Pack<2>{{scores.of(i, j), scores.of(i, j + 1)}});
    }
  }
}

// The grid is (tiles down x tiles across, parts of the depth).
template <class Problem>
__global__ void __launch_bounds__(ScoreTile::threads,
                                  resident_blocks(Problem::multiplier == Multiplier::wgmma ? 2 : 1))
    scores_kernel(const __grid_constant__ Problem scoring, DepthSplit split,
                  const __grid_constant__ ScoresOutput output) {
  if (Problem::multiplier == Multiplier::wgmma && !compiled_with_wgmma()) return __trap();
  const int across = ceil_div(scoring.k, tile_side), part = static_cast<int>(blockIdx.y);
  const TilePosition at{0, block_id() / across * tile_side, block_id() % across * tile_side,
                        split.start(part), split.start(part + 1)};
  Scores scores = score_tile(scoring, at);
  output.table.values ? store_part(at, scores, output.table)
                      : store_shortlists(scoring.row_count, scoring.k, at, scores, output);
}

// The centre that bit j of a row's list i stands for.
__device__ int listed_center(int i, int j) {
  return i / 4 * tile_side + j / 2 * 8 + i % 4 * 2 + j % 2;
}

// `Lanes` lanes take a row, and hold its shortlists between them. A row with an infinity or NaN may
// have no candidates, and still gets a label in range.
template <int Lanes, class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(usual_blocks))
    label_shortlisted_kernel(const __grid_constant__ Distances<T> distances,
                             const Shortlist* shortlists) {
  const AssignOf<T>& op = distances.op;
  const int lists = 4 * ceil_div(op.k, tile_side), lane = lane_id() % Lanes,
            row = static_cast<int>(std::min<Index>(first_item() / Lanes, op.rows.count - 1));
  const auto list_at = [&](int i) {
    return i < lists ? load<Shortlist>(shortlists + Index{row} * lists + i)
                     : Shortlist{0, INFINITY, INFINITY, 0};
  };
  Least limit = Least::none();
  for (int i = lane; i < lists; i += Lanes) limit += {list_at(i).limit, 0};
  limit = warp_total<Lanes>(limit);
  const auto candidates_at = [&](int i) {
    const Shortlist list = list_at(i);
    return list.least <= limit.value ? list.candidates : 0;
  };
  int count = 0;
  for (int i = lane; i < lists; i += Lanes) count += __popc(candidates_at(i));
  const bool tied = warp_total<Lanes>(count) > 1;

  Least nearest = Least::none();
  for (int i = lane; i - lane < lists; i += Lanes) {
    for (unsigned left = candidates_at(i); __ballot_sync(whole_warp, left != 0) != 0;) {
      const int j = __ffs(static_cast<int>(left)) - 1;
      const int mine = left != 0 ? listed_center(i, j) : op.k;
      const int center = warp_total<Lanes>(Least{0, mine}).index;
      if (center == mine) left &= left - 1;
      const float terms = tied && center < op.k ? distances.terms(row, center, lane, Lanes) : 0;
      const float distance = warp_total<Lanes>(terms);
      if (center < op.k) nearest += {distance, center};
    }
  }
  if (lane == 0 && first_item() / Lanes == row)
    op.labels[row] = nearest.index < op.k ? nearest.index : 0;
}

// The same in float64, by a warp. Scores near the ends of float32's range rule nothing out.
template <class T>
__device__ void label_exactly(const AssignOf<T>& op, int row, const Shortlist* shortlists) {
  const int lists = 4 * ceil_div(op.k, tile_side);
  const Shortlist* const mine = shortlists + Index{row} * lists;
  Least limit = Least::none();
  for (int i = lane_id(); i < lists; i += warp_size) limit += {mine[i].limit, 0};
  limit = warp_total(limit);
  const bool trusted = fabsf(limit.value) > 0x1p-100F && fabsf(limit.value) < 0x1p100F;
  WarpNearest<T> nearest(op, row);
  for (int center = 0; !trusted && center < op.k; ++center) nearest.offer(center);
  for (int i = 0; trusted && i < lists; ++i) {
    for (unsigned left = mine[i].least <= limit.value ? mine[i].candidates : 0; left != 0;
         left &= left - 1)
      nearest.offer(listed_center(i, __ffs(static_cast<int>(left)) - 1));
  }
  if (lane_id() == 0) op.labels[row] = nearest.label();
}

template <class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(usual_blocks))
    label_exactly_kernel(const __grid_constant__ AssignOf<T> op, const Shortlist* shortlists) {
  if (const Index row = first_item() / warp_size; row < op.rows.count)
    label_exactly(op, static_cast<int>(row), shortlists);
}

// A row's line of the table and the centres' line, with the parts added, side by side in `lines`.
// Slices of the threads share the parts, and `sums` has room for four floats of each thread.
__device__ void add_parts(const ScoreTable& table, int parts, int row, float* sums, float* lines) {
  const int cells = table.pitch() / 4, slices = max(block_threads() / (2 * cells), 1);
  for (int i = thread_id(); i < slices * 2 * cells; i += block_threads()) {
    const int line = i / cells % 2 == 0 ? row : table.rows;
    Pack<4> sum{};
#pragma unroll 8
    for (int part = i / (2 * cells); part < parts; part += slices) {
      const auto values = load<Pack<4>>(table.line(line, part) + i % cells * 4);
#pragma unroll
      for (int j = 0; j < 4; ++j) sum[j] += values[j];
    }
    store((slices > 1 ? sums : lines) + 4 * i, sum);
  }
  __syncthreads();
  for (int i = thread_id(); slices > 1 && i < 8 * cells; i += block_threads()) {
    float sum = 0;
    for (int slice = 0; slice < slices; ++slice) sum += sums[slice * 8 * cells + i];
    lines[i] = sum;
  }
  __syncthreads();
}

// One block per row. Its warps share the candidates, and if those are few, each one's terms too.
template <class T>
__global__ void __launch_bounds__(1024, resident_blocks(0))
    label_row_kernel(const __grid_constant__ Distances<T> distances, ScoreTable table, int parts,
                     ScoreError error) {
  const AssignOf<T>& op = distances.op;
  const int row = block_id(), warps = block_threads() / warp_size;
  float *const scores = dynamic_shared(), *const center_norms = scores + table.pitch(),
               *const sums = center_norms + table.pitch();
  int* const candidates = reinterpret_cast<int*>(sums + 4 * block_threads());
  int& count = block_shared<int>();
  if (thread_id() == 0) count = 0;
  add_parts(table, parts, row, sums, scores);

  const float row_length = sqrtf(scores[table.norm_column()]);
  const auto bound = [&](int k) { return error.bound(row_length, sqrtf(center_norms[k])); };
  Least limit = Least::none();
  for (int k = lane_id(); k < op.k; k += warp_size) limit += {scores[k] + bound(k), 0};
  limit = warp_total(limit);
  for (int k = thread_id(); k < op.k; k += block_threads()) {
    if (scores[k] - bound(k) <= limit.value) candidates[atomicAdd(&count, 1)] = k;
  }
  __syncthreads();
  if (count < 2) {
    if (thread_id() == 0) op.labels[row] = count == 1 ? candidates[0] : 0;
    return;
  }

  const int shares = max(warps / count, 1);
  float* const terms = shares > 1 ? sums : scores;
  for (int item = warp_id(); item < count * shares; item += warps) {
    const float sum = warp_total(distances.terms(
        row, candidates[item / shares], item % shares * warp_size + lane_id(), shares * warp_size));
    if (lane_id() == 0) terms[item] = sum;
  }
  __syncthreads();
  if (warp_id() > 0) return;
  Least nearest = Least::none();
  for (int i = lane_id(); i < count; i += warp_size) {
    float distance = 0;
    for (int share = 0; share < shares; ++share) distance += terms[i * shares + share];
    nearest += {distance, candidates[i]};
  }
  nearest = warp_total(nearest);
  if (lane_id() == 0) op.labels[row] = nearest.index < op.k ? nearest.index : 0;
}

template <class T>
Index tiles_of(const AssignOf<T>& op) {
  return Index{ceil_div(op.rows.count, tile_side)} * ceil_div(op.k, tile_side);
}

template <class T>
void launch_scores(Context& context, const AssignOf<T>& op, const Matrix& centers,
                   Multiplier multiplier, const DepthSplit& split, const ScoresOutput& output) {
  const auto start = [&]<class Problem>(const Problem& scoring) {
    launch(context, scores_kernel<Problem>,
           {dim3(tiles_of(op), split.parts), ScoreTile::threads, Problem::shared_floats}, scoring,
           split, output);
  };
  if (multiplier == Multiplier::wgmma) return with_scoring<Multiplier::wgmma>(op, centers, start);
  if (multiplier == Multiplier::mma) return with_scoring<Multiplier::mma>(op, centers, start);
  if (multiplier == Multiplier::fma) return with_scoring<Multiplier::fma>(op, centers, start);
  if constexpr (!is_bf16<T>) with_scoring<Multiplier::three_pass>(op, centers, start);
}

template <class T>
DepthSplit split_of(const Context& context, const AssignOf<T>& op, Multiplier multiplier,
                    Parts parts) {
  return DepthSplit::of(ceil_div(op.rows.dim, stage_depth_of(multiplier)), tiles_of(op),
                        context.multiprocessors(), parts);
}

template <class T>
void score_and_label(Context& context, const AssignOf<T>& op, const Matrix& centers,
                     Multiplier multiplier, Parts parts) {
  const Rows& rows = op.rows;
  DepthSplit split = split_of(context, op, multiplier, parts);
  if (op.k > most_listed_centers || op.exact) split.parts = 1;
  ScoreError error = ScoreError::of(
      multiplier, ceil_div(split.total_stages, split.parts) * stage_depth_of(multiplier),
      split.parts);
  if (op.exact) error = {error.of_product + error.of_sum, 2 * error.of_sum};  // the worst case

  if (split.parts == 1) {
    const Scratch<Shortlist> lists(context.workspace(),
                                   Index{rows.count} * ceil_div(op.k, tile_side) * 4);
    launch_scores(context, op, centers, multiplier, split, {{}, lists.data(), error});
    if (op.exact) {
      return launch(context, label_exactly_kernel<T>,
                    {dim3(ceil_div(rows.count, usual_threads / warp_size))}, op, lists.data());
    }
    const int lanes = rows.dim <= 512 ? 8 : warp_size;
    return launch(
        context,
        lanes == 8 ? label_shortlisted_kernel<8, T> : label_shortlisted_kernel<warp_size, T>,
        {dim3(ceil_div(rows.count, usual_threads / lanes))}, Distances<T>{op}, lists.data());
  }
  ScoreTable table{rows.count, op.k};
  const Scratch<float> values(context.workspace(), split.parts * table.part_size());
  table.values = values.data();
  launch_scores(context, op, centers, multiplier, split, {table, nullptr, error});
  const int threads = rows.count <= 2 * context.multiprocessors() && rows.dim >= 2048 ? 1024 : 128;
  launch(
      context, label_row_kernel<T>,
      {dim3(rows.count), threads, static_cast<std::size_t>(2 * table.pitch() + 4 * threads + op.k)},
      Distances<T>{op}, table, split.parts, error);
}

// Channel rows move 16 bytes at a time whatever their length, and padded centres can too.
template <class T>
bool pads_centers(const AssignOf<T>& op) {
  return op.rows.interleave > 1 && op.rows.dim % 4 != 0 &&
         Index{op.k} * round_up(op.rows.dim, 4) <= max_tensor_elements;
}

template <class T>
Fit if_scores(Multiplier multiplier, Parts parts, Context& context, const AssignOf<T>& op) {
  const Rows& rows = op.rows;
  const bool whole_vectors = (pads_centers(op) || packs_of_four(rows.dim, op.centers)) &&
                             packs_of_four(rows.interleave > 1 ? rows.interleave : rows.dim, op.x);
  if (!can_multiply_by(multiplier, context) ||
      (multiplier == Multiplier::wgmma && (!whole_vectors || rows.dim < 64)))
    return Fit::no;
  if (parts == Parts::estimated) return Fit::preferred;
  return fit_if(
      !op.exact && op.k <= most_listed_centers && may_split(context, tiles_of(op), rows.dim),
      false);
}

}  // namespace

void store_scores(Context& context, const Assign& op, const ScoreTable& table) {
  const Multiplier multiplier = context.has_mma() ? Multiplier::three_pass : Multiplier::fma;
  const DepthSplit split = split_of(context, op, multiplier, Parts::estimated);
  const Index size = table.part_size();
  const Scratch<float> scratch(context.workspace(), split.parts > 1 ? split.parts * size : 0);
  const ScoreTable parts{table.rows, table.k, split.parts > 1 ? scratch.data() : table.values};
  launch_scores(context, op, Matrix::of(op.centers, op.k, op.rows.dim, op.rows.dim), multiplier,
                split, {parts, nullptr, {}});
  if (split.parts == 1) return;
  sum_columns(
      context, split.parts, size,
      [=] __device__(int part, Index i) { return parts.values[part * size + i]; },
      [=] __device__(Index i, float sum) { table.values[i] = sum; });
}

template <class T>
void assign_by_scores(Multiplier multiplier, Parts parts, Context& context, const AssignOf<T>& op) {
  const int dim = op.rows.dim, pitch = round_up(dim, 4);
  if (!pads_centers(op))
    return score_and_label(context, op, Matrix::of(op.centers, op.k, dim, dim), multiplier, parts);
  const Scratch<float> padded(context.workspace(), Index{op.k} * pitch);
  for_each(context, Index{op.k} * pitch,
           [=, to = padded.data(), by_pitch = Divisor(pitch)] __device__(Index i) {
             const auto [center, column] = by_pitch.divide(static_cast<int>(i));
             to[i] = column < dim ? op.centers[center * dim + column] : 0;
           });
  score_and_label(context, op, Matrix::of(padded.data(), op.k, pitch, pitch), multiplier, parts);
}

template <class T>
Candidates<AssignOf<T>> ways_to_assign() {
  Candidates<AssignOf<T>> list = small_assign_candidates<T>();
  for (const Multiplier multiplier :
       {Multiplier::wgmma, Multiplier::mma, Multiplier::three_pass, Multiplier::fma}) {
    if (is_bf16<T> && multiplier == Multiplier::three_pass) continue;
    for (const Parts parts : {Parts::more, Parts::estimated})
      list.push_back({name_of(multiplier) + suffix_of(parts),
                      std::bind_front(if_scores<T>, multiplier, parts),
                      std::bind_front(assign_by_scores<T>, multiplier, parts)});
  }
  return list;
}

PARSIMONY_CHOOSE_AMONG(Assign, ways_to_assign)

template <class T>
void compute(Context& context, const AssignOf<T>& op) {
  const CanWait while_the_forward_pass_goes_on(context, op.rows.size() > 100000);
  run_chosen(context, op);
}
PARSIMONY_RUN_TYPED(Assign, compute)

}  // namespace parsimony::cuda
