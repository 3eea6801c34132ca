// Attention's forward pass in float32, from the formula to the shipped kernel. Each step adds one
// idea.
#include "benchmarks/cuda/ladder.h"
#include "kernels/cuda/reduce.cuh"

namespace parsimony::cuda {

__device__ inline const float* token_of(const AttentionShape& s, const float* tensor, Index head,
                                        int token) {
  return tensor + s.start(head) + Index{token} * s.width();
}

// A warp turns a query's scores into weights.
void stored_softmax(Context& context, const Attend& op, float* scores) {
  for_each(context, op.shape.queries() * warp_size, [=] __device__(Index item) {
    const int tokens = op.shape.tokens;
    float* const row = scores + item / warp_size * tokens;
    Least least = Least::none();
    for (int j = lane_id(); j < tokens; j += warp_size) least += {-row[j], 0};
    const float largest = -warp_total(least).value;
    float sum = 0;
    for (int j = lane_id(); j < tokens; j += warp_size) sum += row[j] = expf(row[j] - largest);
    sum = warp_total(sum);
    for (int j = lane_id(); j < tokens; j += warp_size) row[j] /= sum;
    if (lane_id() == 0) op.log_sums[item / warp_size] = largest + logf(sum);
  });
}

// 1. The formula: a thread for each score, a softmax, and a thread for each output.
void attend_by_formula(Context& context, const Attend& op) {
  const AttentionShape s = op.shape;
  const Scratch<float> scratch(context.workspace(), s.queries() * s.tokens);
  float* const scores = scratch.data();
  for_each(context, s.queries() * s.tokens, [=] __device__(Index i) {
    const Index query = i / s.tokens, head = query / s.tokens;
    const float *const q = token_of(s, op.q, head, static_cast<int>(query % s.tokens)),
                       *const k = token_of(s, op.k, head, static_cast<int>(i % s.tokens));
    float sum = 0;
    for (int d = 0; d < s.head_size; ++d) sum += q[d] * k[d];
    scores[i] = sum * s.scale();
  });
  stored_softmax(context, op, scores);
  for_each(context, s.size(), [=] __device__(Index i) {
    const Index query = i / s.head_size, head = query / s.tokens, d = i % s.head_size;
    float sum = 0;
    for (int j = 0; j < s.tokens; ++j)
      sum += scores[query * s.tokens + j] * token_of(s, op.v, head, j)[d];
    op.y[s.start(head) + query % s.tokens * s.width() + d] = sum;
  });
}

// 2. Both sums are matrix products, so cuBLAS can make them. The scores still cross memory four
// times.
void attend_by_cublas(Context& context, const Attend& op) {
  const AttentionShape s = op.shape;
  const Index square = Index{s.tokens} * s.tokens, image = Index{s.tokens} * s.width();
  const Scratch<float> scores(context.workspace(), s.queries() * s.tokens);
  const float scale = s.scale(), one = 1, zero = 0;
  for (Index head = 0; head < s.heads; ++head) {
    check(cublasSgemmStridedBatched(context.blas(), CUBLAS_OP_T, CUBLAS_OP_N, s.tokens, s.tokens,
                                    s.head_size, &scale, op.k + s.start(head), s.width(), image,
                                    op.q + s.start(head), s.width(), image, &zero,
                                    &scores[head * square], s.tokens, s.heads * square, s.batch),
          "cuBLAS's scores");
  }
  stored_softmax(context, op, scores.data());
  for (Index head = 0; head < s.heads; ++head) {
    check(cublasSgemmStridedBatched(context.blas(), CUBLAS_OP_N, CUBLAS_OP_N, s.head_size, s.tokens,
                                    s.tokens, &one, op.v + s.start(head), s.width(), image,
                                    &scores[head * square], s.tokens, s.heads * square, &zero,
                                    op.y + s.start(head), s.width(), image, s.batch),
          "cuBLAS's mixture");
  }
}

// 3. A softmax can be made in one pass, if what has been summed shrinks whenever a larger score
// comes.
//    Then no score is stored. A warp takes a query, and a lane two of its values.
// 4. With `Shared`, a block's eight queries read the keys and values from shared memory, 32 at a
// time.
template <bool Shared>
__global__ void __launch_bounds__(usual_threads) online_kernel(const __grid_constant__ Attend op) {
  constexpr int warps = usual_threads / warp_size, at_once = 32,
                room = AttentionShape::largest_head;
  const AttentionShape& s = op.shape;
  const int head = block_id() / ceil_div(s.tokens, warps),
            query = block_id() % ceil_div(s.tokens, warps) * warps + warp_id();
  const auto value = [&](const float* tensor, int token, int d) {
    return token < s.tokens && d < s.head_size ? token_of(s, tensor, head, token)[d] : 0;
  };
  auto& tiles = block_shared<float[2][at_once][room]>();
  const int low = lane_id(), high = low + warp_size;
  const float q_low = value(op.q, query, low), q_high = value(op.q, query, high);
  float largest = -INFINITY, sum = 0, y_low = 0, y_high = 0;
  for (int j = 0; j < s.tokens; ++j) {
    if (Shared && j % at_once == 0) {
      __syncthreads();
      for (int i = thread_id(); i < at_once * room; i += usual_threads) {
        tiles[0][i / room][i % room] = value(op.k, j + i / room, i % room);
        tiles[1][i / room][i % room] = value(op.v, j + i / room, i % room);
      }
      __syncthreads();
    }
    const auto key = [&](int d) { return Shared ? tiles[0][j % at_once][d] : value(op.k, j, d); };
    const auto mixed = [&](int d) { return Shared ? tiles[1][j % at_once][d] : value(op.v, j, d); };
    const float score = warp_total(q_low * key(low) + q_high * key(high)) * s.scale(),
                most = fmaxf(largest, score), shrink = expf(largest - most),
                weight = expf(score - most);
    largest = most;
    sum = sum * shrink + weight;
    y_low = y_low * shrink + weight * mixed(low);
    y_high = y_high * shrink + weight * mixed(high);
  }
  if (query >= s.tokens) return;
  float* const y = op.y + s.start(head) + Index{query} * s.width();
  if (low < s.head_size) y[low] = y_low / sum;
  if (high < s.head_size) y[high] = y_high / sum;
  if (low == 0) op.log_sums[Index{head} * s.tokens + query] = largest + logf(sum);
}

template <bool Shared>
void attend_online(Context& context, const Attend& op) {
  const AttentionShape& s = op.shape;
  launch(context, online_kernel<Shared>,
         {dim3(s.batch * s.heads * ceil_div(s.tokens, usual_threads / warp_size))}, op);
}

// 5. A thread holds a tile of scores in registers, so that each value that it reads serves several.
// 6. The tensor cores make both products. These two are the shipped kernel's candidates.
void attend_as_shipped(bool on_tensor_cores, Context& context, const Attend& op) {
  const Candidates<Attend> list = candidates(context, op);
  (on_tensor_cores && context.has_tf32_mma() ? list.front() : list.back()).run(context, op);
}

const std::vector<AttentionRung>& attention_ladder() {
  static const std::vector<AttentionRung> rungs = {
      {"1-formula", attend_by_formula},
      {"2-cublas", attend_by_cublas},
      {"3-online", attend_online<false>},
      {"4-shared", attend_online<true>},
      {"5-registers",
       [](Context& context, const Attend& op) { attend_as_shipped(false, context, op); }},
      {"6-mma", [](Context& context, const Attend& op) { attend_as_shipped(true, context, op); }}};
  return rungs;
}

}  // namespace parsimony::cuda
