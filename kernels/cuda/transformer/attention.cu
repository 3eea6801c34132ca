// Attention (kernels/transformer/attention.h), after FlashAttention-2 (Dao 2023).
//
// The grid is (tiles of tokens) x (heads of the batch). A block keeps 64 tokens of its own in
// shared memory, and all the tokens of two other tensors stream past them. Scores live only in
// registers. The backward pass is two such sweeps, one that owns queries and one that owns keys.
// That makes the weights twice, but no two blocks add to the same gradient, so there are no
// atomics.
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/transformer/token_tiles.cuh"

namespace parsimony::cuda {

// One block's place in a sweep, and its shared memory: `Own` tiles, and then the streamed ones.
template <Multiplier M, class T, int Own>
struct TokenSweep {
  // A card that needs FMAs has little shared memory, and no asynchronous copies to fill more.
  static constexpr int others = is_bf16<T> ? 64 : 32, buffers = M == Multiplier::fma ? 1 : 2;
  using OwnTile = TokenTile<T, own_tokens>;
  using OtherTile = TokenTile<T, others>;
  static constexpr std::size_t shared_floats =
      Own * OwnTile::words + 2 * buffers * OtherTile::words;

  const AttentionShape& s;
  bool packs;
  int head = block_id() / ceil_div(s.tokens, own_tokens),
      first = block_id() % ceil_div(s.tokens, own_tokens) * own_tokens;

  __device__ OwnTile keep(int number, const T* tensor) const {
    const OwnTile tile{dynamic_shared() + number * OwnTile::words};
    tile.start_copy(s, tensor + s.start(head), first, packs);
    return tile;
  }

  // Calls visit(their first token, a's tile, b's tile).
  template <class Visit>
  __device__ __forceinline__ void stream(const T* a, const T* b, const Visit& visit) const {
    const auto tile = [](int turn, int which) {
      return OtherTile{dynamic_shared() + Own * OwnTile::words +
                       (turn % buffers * 2 + which) * OtherTile::words};
    };
    const int turns = ceil_div(s.tokens, others);
#pragma unroll 1
    for (int next = 0; next < turns + buffers - 1; ++next) {
      __syncthreads();  // no one still reads next's buffer
      if (next < turns) {
        tile(next, 0).start_copy(s, a + s.start(head), next * others, packs);
        tile(next, 1).start_copy(s, b + s.start(head), next * others, packs);
      }
      commit_copies();
      const int turn = next - (buffers - 1);
      if (turn < 0) continue;
      wait_for_copies<buffers - 1>();
      __syncthreads();
      if (first + 16 * warp_id() < s.tokens) visit(turn * others, tile(turn, 0), tile(turn, 1));
    }
  }

  __device__ bool exists(int i) const { return first + own_token(i) < s.tokens; }
  // Among all the heads' queries. Past the last token it is the last.
  __device__ Index query(int token) const {
    return Index{head} * s.tokens + min(token, s.tokens - 1);
  }

  __device__ __forceinline__ void write(WarpSums<head_room>& sums, T* tensor) const {
#pragma unroll
    for (int n = 0; n < head_room / 4; ++n) {
      const int i = n % 2, d = n / 2 * 8 + lane_id() % 4 * 2;
      if (!exists(i) || d >= s.head_size) continue;
      T* const to = tensor + s.start(head) + ((first + own_token(i)) * s.width() + d);
      const Pack<2> pair{{sums.blocks[n / 2][2 * i], sums.blocks[n / 2][2 * i + 1]}};
      if (packs) store_floats(to, pair);
      if (!packs) to[0] = T(pair[0]);
      if (!packs && d + 1 < s.head_size) to[1] = T(pair[1]);
    }
  }
};

template <Multiplier M>
__device__ constexpr bool is_compiled() {
  return M == Multiplier::fma || compiled_with_bf16();
}

template <Multiplier M, class T>
__global__ void __launch_bounds__(attention_threads, 1)
    attend_kernel(const __grid_constant__ AttendOf<T> op, bool packs) {
  if (!is_compiled<M>()) return __trap();
  const TokenSweep<M, T, 1> sweep{op.shape, packs};
  const auto q = sweep.keep(0, op.q);
  const float scale = op.shape.scale();
  WarpSums<head_room> mixed;
  float largest[2] = {-INFINITY, -INFINITY}, sums[2] = {};
  sweep.stream(op.k, op.v, [&](int first, const auto& k, const auto& v) {
    auto p = dot_tokens<M>(q, k);
    float shrink[2] = {largest[0], largest[1]};
    p.each([&](int i, int key, float& score) {
      score = first + key < op.shape.tokens ? score * scale : -INFINITY;
      largest[i] = fmaxf(largest[i], score);
    });
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      largest[i] = fmaxf(largest[i], exchange(largest[i], 1));
      largest[i] = fmaxf(largest[i], exchange(largest[i], 2));
      sums[i] *= shrink[i] = __expf(shrink[i] - largest[i]);
    }
    p.each([&](int i, int, float& score) { sums[i] += score = __expf(score - largest[i]); });
    mixed.each([&](int i, int, float& sum) { sum *= shrink[i]; });
    mix_tokens<M>(mixed, p, v);
  });
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const float sum = warp_total<4>(sums[i]);
    if (sweep.exists(i) && lane_id() % 4 == 0)
      op.log_sums[sweep.query(sweep.first + own_token(i))] = largest[i] + logf(sum);
    sums[i] = 1 / sum;
  }
  mixed.each([&](int i, int, float& sum) { sum *= sums[i]; });
  sweep.write(mixed, op.y);
}

// `means` has dy . y for each query.
template <Multiplier M, bool OwnsKeys, class T>
__global__ void __launch_bounds__(attention_threads, 1)
    attend_backward_kernel(const __grid_constant__ AttendBackwardOf<T> op, const float* means,
                           bool packs) {
  if (!is_compiled<M>()) return __trap();
  const TokenSweep<M, T, 2> sweep{op.shape, packs};
  const auto for_scores = sweep.keep(0, OwnsKeys ? op.k : op.q),
             for_weights = sweep.keep(1, OwnsKeys ? op.v : op.dy);
  const float scale = op.shape.scale();
  WarpSums<head_room> gradient, dv;
  sweep.stream(
      OwnsKeys ? op.q : op.k, OwnsKeys ? op.dy : op.v,
      [&](int first, const auto& in_scores, const auto& in_weights) {
        auto p = dot_tokens<M>(for_scores, in_scores), ds = dot_tokens<M>(for_weights, in_weights);
        p.each_with(ds, [&](int i, int other, float& weight, float& change) {
          const Index query = sweep.query(OwnsKeys ? first + other : sweep.first + own_token(i));
          weight =
              first + other < op.shape.tokens ? __expf(weight * scale - op.log_sums[query]) : 0;
          change = weight * (change - means[query]) * scale;
        });
        mix_tokens<M>(gradient, ds, in_scores);
        if (OwnsKeys) mix_tokens<M>(dv, p, in_weights);
      });
  sweep.write(gradient, OwnsKeys ? op.dk : op.dq);
  if (OwnsKeys) sweep.write(dv, op.dv);
}

inline dim3 attention_grid(const AttentionShape& s) {
  return {static_cast<unsigned>(s.batch * s.heads * ceil_div(s.tokens, own_tokens))};
}

template <Multiplier M, class T>
void attend(Context& context, const AttendOf<T>& op) {
  launch(context, attend_kernel<M, T>,
         {attention_grid(op.shape), attention_threads, TokenSweep<M, T, 1>::shared_floats}, op,
         packs_of<full_width<T>>(op.shape.head_size, op.q, op.k, op.v, op.y));
}

template <Multiplier M, class T>
void attend(Context& context, const AttendBackwardOf<T>& op) {
  const AttentionShape s = op.shape;
  const Scratch<float> means(context.workspace(), s.queries());
  for_each(context, s.queries() * warp_size,
           [op, to = means.data(), by_tokens = Divisor(s.tokens)] __device__(Index item) {
             const auto [head, token] = by_tokens.divide(static_cast<int>(item / warp_size));
             const Index at = op.shape.start(head) + Index{token} * op.shape.width();
             float sum = 0;
             for (int d = lane_id(); d < op.shape.head_size; d += warp_size)
               sum += op.dy[at + d] * op.y[at + d];
             sum = warp_total(sum);
             if (lane_id() == 0) to[item / warp_size] = sum;
           });
  const Geometry geometry{attention_grid(s), attention_threads, TokenSweep<M, T, 2>::shared_floats};
  const bool packs =
      packs_of<full_width<T>>(s.head_size, op.q, op.k, op.v, op.dy, op.dq, op.dk, op.dv);
  launch(context, attend_backward_kernel<M, false, T>, geometry, op, means.data(), packs);
  launch(context, attend_backward_kernel<M, true, T>, geometry, op, means.data(), packs);
}

template <template <class> class Op, class T>
Candidates<Op<T>> ways_to_attend() {
  const auto by_mma = [](Context& context, const Op<T>& op) {
    attend<Multiplier::mma>(context, op);
  };
  if constexpr (is_bf16<T>) {
    return {{"mma", always, by_mma}};
  } else {
    return {{"mma", [](Context& context, const Op<T>&) { return fit_if(context.has_tf32_mma()); },
             by_mma},
            {"fma", always,
             [](Context& context, const Op<T>& op) { attend<Multiplier::fma>(context, op); }}};
  }
}
template <class T>
constexpr auto attention_ways = ways_to_attend<AttendOf, T>;
template <class T>
constexpr auto attention_gradient_ways = ways_to_attend<AttendBackwardOf, T>;

PARSIMONY_CHOOSE_AMONG(Attend, attention_ways)
PARSIMONY_RUN_TYPED(Attend, run_chosen)
PARSIMONY_CHOOSE_AMONG(AttendBackward, attention_gradient_ways)
PARSIMONY_RUN_TYPED(AttendBackward, run_chosen)

// A warp takes a head and a lane two of its channels, with a running softmax over the keys.
void run(Context& context, const AttendOnce& op) {
  const AttentionShape s = op.shape;
  for_each(context, Index{s.batch} * s.heads * warp_size, [=] __device__(Index item) {
    const Index head = item / warp_size, own = head * s.head_size;
    const auto channel = [&](const float* of, int half) {
      const int d = half * warp_size + lane_id();
      return d < s.head_size ? of[d] : 0;
    };
    const float q[2] = {channel(op.q + own, 0), channel(op.q + own, 1)};
    float largest = -INFINITY, total = 0, mixed[2] = {};
    for (Index key = 0, at = s.start(head); key < s.tokens; ++key, at += s.width()) {
      const float score =
          s.scale() * warp_total(q[0] * channel(op.k + at, 0) + q[1] * channel(op.k + at, 1));
      const float most = fmaxf(largest, score), shrink = expf(largest - most),
                  weight = expf(score - most);
      largest = most;
      total = total * shrink + weight;
#pragma unroll
      for (int half = 0; half < 2; ++half)
        mixed[half] = mixed[half] * shrink + weight * channel(op.v + at, half);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (const int d = half * warp_size + lane_id(); d < s.head_size)
        op.y[own + d] = mixed[half] / total;
    }
  });
}

}  // namespace parsimony::cuda
