// k-means++. One kernel measures the rows against a new centre and draws the next one, whose row
// stays on the device, so a whole seeding is queued without a wait.
#include "kernels/cuda/cluster/distance.cuh"

namespace parsimony::cuda {

// Combines as a sum does, keeping the better.
struct BestDraw : SeedCandidate {
  __device__ void operator+=(const BestDraw& other) {
    if (other.beats(*this)) *this = other;
  }
};

__device__ inline BestDraw exchange(const BestDraw& draw, int lanes_apart) {
  return {{exchange(draw.weighted, lanes_apart), exchange(draw.uniform, lanes_apart),
           exchange(draw.row, lanes_apart)}};
}

namespace {

struct SeedingStep {
  NearestDistance measure;
  const int* center_row;  // if given, the centre is this row of x
  bool packs;
  Random random;
  int* drawn_row;  // null: there is no draw
};

// `Lanes` lanes take a row, or with 0 the whole block does.
template <int Lanes>
__global__ void __launch_bounds__(Lanes > 0 ? usual_threads : 1024)
    seeding_kernel(const __grid_constant__ SeedingStep step, GridTotal<BestDraw> draws) {
  const NearestDistance& op = step.measure;
  const int lanes = Lanes > 0 ? Lanes : block_threads(), lane = thread_id() % lanes;
  const Strided<> center =
      step.center_row ? Strided<>::row(op.rows, op.x, *step.center_row) : Strided<>{op.center};
  BestDraw best;
  for (Index first = Index{block_id()} * (block_threads() / lanes); first < op.rows.count;
       first += item_stride() / lanes) {
    const int row = static_cast<int>(first) + thread_id() / lanes;
    const bool exists = row < op.rows.count;
    const float before = exists && lane == 0 && !op.first ? op.distances[row] : 0;
    float distance = exists ? distance_terms(Strided<>::row(op.rows, op.x, row), center,
                                             op.rows.dim, step.packs, lane, lanes)
                            : 0;
    distance = Lanes > 0 ? warp_total<Lanes>(distance) : block_total(distance);
    if (!exists || lane > 0) continue;
    op.distances[row] = distance = op.first || distance < before ? distance : before;
    if (step.drawn_row) best += {SeedCandidate::of(row, distance, step.random)};
  }
  if (step.drawn_row)
    draws.add(best, [&](const BestDraw& winner) { *step.drawn_row = winner.row; });
}

void run_seeding_step(Context& context, const NearestDistance& op, const int* center_row = nullptr,
                      Random random = {}, int* drawn_row = nullptr) {
  const Rows& rows = op.rows;
  const int lanes = rows.dim <= 256 ? 4 : warp_size;
  const bool by_block = rows.dim >= 8192;
  const int blocks = by_block ? std::min(rows.count, 2 * context.multiprocessors())
                              : blocks_for(context, Index{rows.count} * lanes);
  const Scratch<BestDraw> of_block(context.workspace(), blocks);
  launch(context,
         by_block     ? seeding_kernel<0>
         : lanes == 4 ? seeding_kernel<4>
                      : seeding_kernel<warp_size>,
         {dim3(blocks), by_block ? 1024 : usual_threads},
         SeedingStep{op, center_row, measured_in_packs(rows, op.x, op.center), random, drawn_row},
         GridTotal<BestDraw>{of_block.data(), context.next_counter()});
}

}  // namespace

void draw_on_device(Context& context, const DrawRow& op, SeedCandidate* winner, int* row) {
  sum_over<BestDraw>(
      context, op.count,
      [=] __device__(Index i) { return BestDraw{op.candidate(static_cast<int>(i))}; },
      [=] __device__(const BestDraw& best) {
        if (winner) *winner = best;
        if (row) *row = best.row;
      });
}

// Up to 32 neighbouring centres, of which `marked` has bits, take their drawn rows.
void copy_drawn_rows(Context& context, const Rows& rows, const float* x, const int* drawn_rows,
                     unsigned marked, int count, float* centers) {
  for_each(context, Index{count} * rows.dim, [=, by_dim = Divisor(rows.dim)] __device__(Index i) {
    const auto [k, column] = by_dim.divide(static_cast<int>(i));
    if ((marked >> k & 1) != 0) centers[i] = x[rows.offset(drawn_rows[k], column)];
  });
}

void run(Context& context, const SeedCenters& op) {
  const int count = static_cast<int>(op.replace.size());
  const Scratch<float> distances(context.workspace(), op.rows.count);
  const Scratch<int> drawn_rows(context.workspace(), count);
  // The last measurement before a draw is held back, to make that draw too.
  std::function<void(Random, int*)> held;
  op.in_order(
      [&](int k, bool first) {
        if (held) held({}, nullptr);
        held = [&, k, first](Random random, int* drawn_row) {
          run_seeding_step(context, {op.rows, op.x, op.center(k), first, distances.data()},
                           op.replace[k] ? &drawn_rows[k] : nullptr, random, drawn_row);
        };
      },
      [&](int k, bool weighted) {
        if (weighted) return std::exchange(held, {})(op.random.fork(k), &drawn_rows[k]);
        draw_on_device(context, {op.rows.count, 0, nullptr, op.random.fork(k), nullptr}, nullptr,
                       &drawn_rows[k]);
      });
  for (int first = 0; first < count; first += 32) {
    const int run_length = std::min(32, count - first);
    unsigned marked = 0;
    for (int i = 0; i < run_length; ++i) marked |= op.replace[first + i] ? 1U << i : 0;
    if (marked != 0)
      copy_drawn_rows(context, op.rows, op.x, &drawn_rows[first], marked, run_length,
                      op.center(first));
  }
}

void run(Context& context, const NearestDistance& op) { run_seeding_step(context, op); }

void run(Context& context, const DrawRow& op) {
  const Scratch<SeedCandidate> winner(context.workspace(), 1);
  draw_on_device(context, op, winner.data(), nullptr);
  check(cudaMemcpyAsync(op.winner, winner.data(), sizeof(SeedCandidate), cudaMemcpyDefault,
                        context.stream()),
        "copying from the GPU");
  check(cudaStreamSynchronize(context.stream()), "waiting for the GPU");
}

void run(Context& context, const CopyRow& op) {
  for_each(context, op.rows.dim, [=] __device__(Index d) {
    op.to[d] = op.x[op.rows.offset(op.row, static_cast<int>(d))];
  });
}

}  // namespace parsimony::cuda
