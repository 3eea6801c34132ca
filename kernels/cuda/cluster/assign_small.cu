// Assign in one kernel, for the shapes on which the tile product would spend its time starting.
#include "kernels/cuda/cluster/distance.cuh"

namespace parsimony::cuda {
namespace {

// A block takes a row, and 8 lanes measure each centre directly. There is nothing to recheck.
template <class T>
__global__ void __launch_bounds__(1024, resident_blocks(0))
    few_rows_kernel(const __grid_constant__ Distances<T> distances) {
  const AssignOf<T>& op = distances.op;
  Least best{INFINITY, 0};
  for (int first = 0; first < op.k; first += block_threads() / 8) {
    const int k = first + thread_id() / 8;
    const float distance =
        warp_total<8>(k < op.k ? distances.terms(block_id(), k, thread_id() % 8, 8) : 0);
    if (k < op.k) best += {distance, k};
  }
  auto& of_warp = block_shared<Least[warp_size]>();
  best = warp_total(best);
  if (lane_id() == 0) of_warp[warp_id()] = best;
  __syncthreads();
  if (warp_id() > 0) return;
  best = warp_total(lane_id() < block_threads() / warp_size ? of_warp[lane_id()] : best);
  if (lane_id() == 0) op.labels[block_id()] = best.index;
}

// Four values as two halves that add up to them exactly. The tensor cores see all of `high` and
// the first 11 bits of `low`.
struct Halves {
  Tf32<4> high, low;

  __device__ static Halves of(const Pack<4>& values, float factor) {
    Halves halves;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      halves.high[i] = __float_as_uint(factor * values[i]) & 0xFFFFE000;
      halves.low[i] = __float_as_uint(factor * values[i] - __uint_as_float(halves.high[i]));
    }
    return halves;
  }
  __device__ Pack<4> whole() const {
    Pack<4> values;
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = __uint_as_float(high[i]) + __uint_as_float(low[i]);
    return values;
  }
};

// Rows of at most Dim values, taken as padded with zeros.
template <class T>
struct ShortRows {
  Distances<T> distances;
  Divisor by_interleave{distances.op.rows.interleave};

  template <class Value>
  __device__ Pack<4> four(const Value* values, int step, int first) const {
    const int dim = distances.op.rows.dim;
    if (distances.packs) return first < dim ? load_floats<4>(values + first) : Pack<4>{};
    Pack<4> pack;
#pragma unroll
    for (int i = 0; i < 4; ++i) pack[i] = first + i < dim ? float{values[(first + i) * step]} : 0;
    return pack;
  }
  __device__ Pack<4> of_row(int row, int first) const {
    const Rows& rows = distances.op.rows;
    const auto [group, channel] = by_interleave.divide(min(row, rows.count - 1));
    return four(distances.op.x + (group * rows.dim * rows.interleave + channel), rows.interleave,
                first);
  }
};

// In shared memory, a line for each centre with the halves of -2 mu, and then all the norms.
template <int Dim>
struct SharedCenters {
  static constexpr int pitch = 2 * Dim + 16;  // two centres' loads fill the banks
  int count;                                  // padded to whole mma blocks

  __device__ float* line(int k) const { return dynamic_shared() + k * pitch; }
  __device__ float* norms() const { return line(count); }

  template <class T>
  __device__ void fill(const ShortRows<T>& source) const {
    const AssignOf<T>& op = source.distances.op;
#pragma unroll 4
    for (int i = thread_id(); i < count * Dim / 4; i += block_threads()) {
      const int k = i / (Dim / 4), first = 4 * i % Dim;
      const Pack<4> values =
          k < op.k ? source.four(op.centers + k * op.rows.dim, 1, first) : Pack<4>{};
      const Halves halves = Halves::of(values, -2);
      store(line(k) + first, halves.high);
      store(line(k) + Dim + first, halves.low);
      const float norm = warp_total<Dim / 4>(squared_norm(values));
      if (first == 0) norms()[k] = k < op.k ? norm : INFINITY;
    }
  }

  // The whole warp measures a row against every centre, Dim / 4 lanes to a centre.
  template <class T>
  __device__ int nearest(const ShortRows<T>& source, int row) const {
    constexpr int lanes = Dim / 4;
    const int first = lane_id() % lanes * 4;
    const Pack<4> x = source.of_row(row, first);
    Least best{INFINITY, 0};
#pragma unroll 4
    for (int k = lane_id() / lanes; k < count; k += warp_size / lanes) {
      const auto high = load<Pack<4>>(line(k) + first), low = load<Pack<4>>(line(k) + Dim + first);
      Pack<4> difference;
#pragma unroll
      for (int i = 0; i < 4; ++i) difference[i] = x[i] + (high[i] + low[i]) / 2;
      const float distance = warp_total<lanes>(squared_norm(difference));
      if (k < source.distances.op.k) best += {distance, k};
    }
    return warp_total(best).index;
  }
};

// A lane's two best scores for one row.
struct Leaders {
  float best = INFINITY, second = INFINITY;
  int center = 0;

  __device__ void consider(float score, int k) {
    second = fminf(second, fmaxf(best, score));
    if (score < best) best = score, center = k;
  }
};

// A warp keeps 32 rows in registers and runs the centres past them. Three passes give scores with
// nearly float32 accuracy, so a close call is rare, and that row is then measured directly.
template <int Dim, class T>
__global__ void __launch_bounds__(usual_threads, resident_blocks(Dim <= 32 ? 2 : 1))
    short_rows_kernel(const __grid_constant__ ShortRows<T> source) {
  constexpr int chunks = Dim / 16;
  constexpr float error = 0x1p-18F;  // what the halves leave out, and the sums' own
  const AssignOf<T>& op = source.distances.op;
  const int g = lane_id() / 4, t = lane_id() % 4, blocks = static_cast<int>(gridDim.x);
  const SharedCenters<Dim> centers{round_up(op.k, 8)};
  centers.fill(source);
  __syncthreads();

  for (int first = (warp_id() * blocks + block_id()) * warp_size; first < op.rows.count;
       first += blocks * usual_threads) {
    Halves rows[4][chunks];
#pragma unroll
    for (int n = 0; n < 4 * chunks; ++n) {
      const Pack<4> values = source.of_row(first + n / chunks * 8 + g, n % chunks * 16 + 4 * t);
      rows[n / chunks][n % chunks] = Halves::of(values, 1);
    }
    Leaders leaders[4];
#pragma unroll 1
    for (int k = 0; k < centers.count; k += 8) {
      const auto norm = load<Pack<2>>(centers.norms() + k + 2 * t);
      float large[2][4] = {{norm[0], norm[1], norm[0], norm[1]},
                           {norm[0], norm[1], norm[0], norm[1]}};
      float small[2][4] = {};
#pragma unroll
      for (int c = 0; c < chunks; ++c) {
        const float* const line = centers.line(k + g) + 16 * c + 4 * t;
        const Halves b{load<Tf32<4>>(line), load<Tf32<4>>(line + Dim)};
#pragma unroll
        for (int n = 0; n < 4; ++n) {
          const int m = n % 2, d = n / 2 * 2;
          const Halves &top = rows[2 * m][c], &bottom = rows[2 * m + 1][c];
          const auto multiply = [&](float(&sum)[4], Tf32<4> Halves::*of_a, Tf32<4> Halves::*of_b) {
            mma(sum, {(top.*of_a)[d], (bottom.*of_a)[d], (top.*of_a)[d + 1], (bottom.*of_a)[d + 1]},
                {(b.*of_b)[d], (b.*of_b)[d + 1]});
          };
          if (!is_bf16<T>) multiply(small[m], &Halves::low, &Halves::high);
          multiply(large[m], &Halves::high, &Halves::high);
          multiply(small[m], &Halves::high, &Halves::low);
        }
      }
#pragma unroll
      for (int n = 0; n < 8; ++n)
        leaders[n / 2].consider(large[n / 4][n % 4] + small[n / 4][n % 4], k + 2 * t + n % 2);
    }

    int label = 0;  // lane i labels the warp's row i
    bool close = false;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Least winner = warp_total<4>(Least{leaders[i].best, leaders[i].center});
      float norm = 0;  // not kept from the loads, since registers are short in the loop above
#pragma unroll
      for (int c = 0; c < chunks; ++c) norm += squared_norm(rows[i][c].whole());
      const float limit = winner.value + tie_margin(error, warp_total<4>(norm), winner.value);
      const float other = winner.index == leaders[i].center ? leaders[i].second : leaders[i].best;
      const unsigned challengers = __ballot_sync(whole_warp, other <= limit && limit < INFINITY);
      const int owner = lane_id() % 8 * 4, index = __shfl_sync(whole_warp, winner.index, owner);
      if (lane_id() / 8 == i) label = index, close = (challengers >> owner & 15) != 0;
    }
    const bool exists = first + lane_id() < op.rows.count;
    for (unsigned left = __ballot_sync(whole_warp, close && exists); left != 0; left &= left - 1) {
      const int lane = __ffs(static_cast<int>(left)) - 1,
                nearest = centers.nearest(source, first + lane);
      if (lane_id() == lane) label = nearest;
    }
    if (exists) op.labels[first + lane_id()] = label;
  }
}

template <int Dim, class T>
Index shared_center_floats(const AssignOf<T>& op) {
  return Index{round_up(op.k, 8)} * (SharedCenters<Dim>::pitch + 1);
}

template <int Dim, class T>
Fit if_short_rows(Context& context, const AssignOf<T>& op) {
  return fit_if(!op.exact && context.has_mma() && op.rows.dim <= Dim &&
                (Dim == 16 || op.rows.dim > Dim / 2) &&
                shared_center_floats<Dim>(op) <= context.shared_floats());
}

template <int Dim, class T>
void assign_short_rows(Context& context, const AssignOf<T>& op) {
  const int blocks = std::min(ceil_div(op.rows.count, 2 * warp_size),
                              (Dim <= 32 ? 2 : 1) * context.multiprocessors());
  launch(context, short_rows_kernel<Dim, T>,
         {dim3(blocks), usual_threads, static_cast<std::size_t>(shared_center_floats<Dim>(op))},
         ShortRows<T>{{op}});
}

// A block reads every centre, at about 100 kB a microsecond.
template <class T>
Fit if_few_rows(Context& context, const AssignOf<T>& op) {
  const Index values = Index{op.k} * op.rows.dim;
  return fit_if(!op.exact && op.rows.interleave == 1 && values <= 1 << 20 && op.rows.count <= 1024,
                values <= 1 << 17 && op.rows.count <= 2 * context.multiprocessors());
}

template <class T>
void assign_few_rows(Context& context, const AssignOf<T>& op) {
  launch(context, few_rows_kernel<T>,
         {dim3(op.rows.count), round_up(8 * std::min(op.k, 128), warp_size)}, Distances<T>{op});
}

}  // namespace

template <class T>
Candidates<AssignOf<T>> small_assign_candidates() {
  return {{"assign-few-rows", if_few_rows<T>, assign_few_rows<T>},
          {"assign-rows-of-16", if_short_rows<16, T>, assign_short_rows<16, T>},
          {"assign-rows-of-32", if_short_rows<32, T>, assign_short_rows<32, T>},
          {"assign-rows-of-64", if_short_rows<64, T>, assign_short_rows<64, T>}};
}

template Candidates<Assign> small_assign_candidates();
template Candidates<AssignOf<Bf16>> small_assign_candidates();

}  // namespace parsimony::cuda
