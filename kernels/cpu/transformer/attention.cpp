// Attention (kernels/transformer/attention.h). A work item is one head of one image.
//
// Scores are made transposed, keys x queries, a block at a time. A vector then holds one key's
// scores for neighbouring queries, so the softmax runs down the vectors and needs no step across
// lanes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transformer/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"
#include "kernels/transformer/attention.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int block_queries = 64, most_block_keys = 96, largest_head = AttentionShape::largest_head;

// One head's tokens, which lie a whole token apart.
template <class T>
struct Head {
  T* first;
  Index pitch;
  int size;

  Head(const AttentionShape& s, T* values, Index head)
      : first(values + s.start(head)), pitch(s.width()), size(s.head_size) {}

  T* token(Index i) const { return first + i * pitch; }
  // To tokens x largest_head.
  void read(Range tokens, float* to) const {
    for (Index i = tokens.begin; i < tokens.end; ++i, to += largest_head) copy(token(i), size, to);
  }
  void write(Range tokens, const float* from) const {
    for (Index i = tokens.begin; i < tokens.end; ++i, from += largest_head)
      copy(from, size, token(i));
  }
  // To size x block_queries, with zeros past the last token.
  void read_transposed(Range tokens, float* to) const {
    if (tokens.size() < block_queries) std::fill_n(to, size * block_queries, 0.0F);
    transpose(tokens.size(), size, token(tokens.begin), pitch, to, block_queries);
  }
  void write_transposed(Range tokens, const float* from) const {
    HWY_ALIGN float upright[block_queries * largest_head];
    transpose(size, tokens.size(), from, block_queries, upright, largest_head);
    write(tokens, upright);
  }
};

// A block of keys by a block of queries.
struct Block {
  Range keys;
  int queries, head_size;

  int columns() const { return round_up(queries, lanes); }
  int rows() const { return static_cast<int>(keys.size()); }

  // scores[key, query] = of_keys[key, :] . transposed[:, query]
  void score(const float* of_keys, const float* transposed, float* scores) const {
    multiply({.rows = rows(),
              .columns = columns(),
              .steps = head_size,
              .a = {of_keys + keys.begin * largest_head, largest_head},
              .b = {transposed, block_queries},
              .c = scores,
              .c_row = block_queries});
  }
  // transposed[:, query] += sum_key of_keys[key, :] * weights[key, query]
  void add_to_queries(const float* of_keys, const float* weights, float* transposed) const {
    multiply({.rows = head_size,
              .columns = columns(),
              .steps = rows(),
              .a = {of_keys + keys.begin * largest_head, 1, largest_head},
              .b = {weights, block_queries},
              .start = {transposed, block_queries},
              .c = transposed,
              .c_row = block_queries});
  }
  // of_keys[key, :] += sum_query weights[key, query] * of_queries[query, :]
  void add_to_keys(const float* weights, const float* of_queries, float* of_keys) const {
    float* const c = of_keys + keys.begin * largest_head;
    multiply({.rows = rows(),
              .columns = head_size,
              .steps = queries,
              .a = {weights, block_queries},
              .b = {of_queries, largest_head},
              .start = {c, largest_head},
              .c = c,
              .c_row = largest_head});
  }
};

template <class Visit>
HWY_INLINE void for_each_block(const AttentionShape& s, Range queries, const Visit& visit) {
  const int blocks = ceil_div(s.tokens, most_block_keys);
  for (int i = 0; i < blocks; ++i)
    visit(Block{split(s.tokens, blocks, i), static_cast<int>(queries.size()), s.head_size});
}

// The softmax of the keys so far. When a larger score comes, what has been summed shrinks to suit.
struct RunningSoftmax {
  HWY_ALIGN float largest[block_queries], sum[block_queries] = {},
                                          mixed[largest_head * block_queries] = {};

  RunningSoftmax() { std::fill_n(largest, block_queries, -INFINITY); }

  // The scores become weights. coming(query) is where to ask for a cache line of each key's token.
  template <class Coming>
  void add(const Block& block, float scale, float* scores, const Coming& coming) {
    for (int query = 0; query < block.columns(); query += lanes) {
      float* const column = scores + query;
      // From both ends, since one chain of maxima would wait on itself.
      Vec most = load(column), of_later = most;
      for (int key = 0, later = block.rows() - 1; key <= later; ++key, --later) {
        most = hn::Max(most, load(column + key * block_queries));
        of_later = hn::Max(of_later, load(column + later * block_queries));
      }
      most = hn::Max(hn::Max(most, of_later) * splat(scale), load(largest + query));
      const Vec shrink = decay(load(largest + query) - most);
      Vec total = load(sum + query) * shrink;
      const auto ahead = coming(query);
      for (int key = 0; key < block.rows(); ++key) {
        __builtin_prefetch(ahead.token(block.keys.begin + key), 0, 2);
        const Vec weight =
            decay(hn::MulSub(load(column + key * block_queries), splat(scale), most));
        store(weight, column + key * block_queries);
        total += weight;
      }
      store(most, largest + query);
      store(total, sum + query);
      scale_mixed(query, block.head_size, shrink);
    }
  }
  void scale_mixed(int query, int head_size, Vec factor) {
    for (float* at = mixed + query; at < mixed + head_size * block_queries; at += block_queries)
      store(load(at) * factor, at);
  }
};

template <class T>
void attend(Context& context, const AttendOf<T>& op) {
  const AttentionShape& s = op.shape;
  const Index size = Index{s.tokens} * largest_head;
  const ThreadScratch scratch(context, 2 * size);
  context.parallel_for(Index{s.batch} * s.heads, [&](Index head, int thread) {
    float *const k = scratch[thread], *const v = k + size;
    Head(s, op.k, head).read({0, s.tokens}, k);
    Head(s, op.v, head).read({0, s.tokens}, v);
    HWY_ALIGN float q[largest_head * block_queries], scores[most_block_keys * block_queries];
    for (Index first = 0; first < s.tokens; first += block_queries) {
      const Range queries{first, std::min<Index>(first + block_queries, s.tokens)};
      Head(s, op.q, head).read_transposed(queries, q);
      // A head's tokens lie too far apart for the processor to foresee, so each vector of queries
      // asks for one column of cache lines of the next head.
      const auto coming = [&](int query) {
        constexpr int line = 64 / sizeof(T), lines = largest_head / line;
        const Index turn = (first + query) / lanes;
        Head<const T> next(s, std::array<const T*, 4>{op.k, op.v, op.q, op.y}[turn / lines % 4],
                           std::min(head + 1, Index{s.batch} * s.heads - 1));
        next.first += turn % lines * line % s.head_size;
        return next;
      };
      RunningSoftmax softmax;
      for_each_block(s, queries, [&](const Block& block) {
        block.score(k, q, scores);
        softmax.add(block, s.scale(), scores, coming);
        block.add_to_queries(v, scores, softmax.mixed);
      });
      for_each_vector(queries.size(), [&](Index i, auto access) {
        softmax.scale_mixed(i, s.head_size, splat(1) / load(softmax.sum + i));
        access.store(load(softmax.largest + i) + hn::Log(Floats{}, load(softmax.sum + i)),
                     op.log_sums + head * s.tokens + first + i);
      });
      Head(s, op.y, head).write_transposed(queries, softmax.mixed);
    }
  });
}

void attend_once(Context& context, const AttendOnce& op) {
  const AttentionShape& s = op.shape;
  const ThreadScratch scratch(context, s.tokens);
  context.parallel_for(Index{s.batch} * s.heads, [&](Index head, int thread) {
    const Head k(s, op.k, head), v(s, op.v, head);
    const float* const q = op.q + head * s.head_size;
    float* const weights = scratch[thread];
    for (Index key = 0; key < s.tokens; ++key) {
      Vec sum = zeros();
      for_each_vector(s.head_size, [&](Index d, auto access) {
        sum = hn::MulAdd(access.load(q + d), access.load(k.token(key) + d), sum);
      });
      weights[key] = s.scale() * sum_of(sum);
    }
    const Vec largest = splat(*std::max_element(weights, weights + s.tokens));
    Vec total = zeros();
    for_each_vector(s.tokens, [&](Index key, auto access) {
      const Vec weight = access.keep(decay(access.load(weights + key) - largest));
      access.store(weight, weights + key);
      total += weight;
    });
    for_each_vector(s.head_size, [&](Index d, auto access) {
      Vec sum = zeros();
      for (Index key = 0; key < s.tokens; ++key)
        sum = hn::MulAdd(splat(weights[key]), access.load(v.token(key) + d), sum);
      access.store(sum / splat(sum_of(total)), op.y + head * s.head_size + d);
    });
  });
}

// What the backward pass holds of a block of queries.
struct QueryBlock {
  using Square = float[largest_head * block_queries];
  HWY_ALIGN Square q, dy, q_transposed, dy_transposed, dq_transposed = {};
  HWY_ALIGN float log_sums[block_queries] = {}, means[block_queries] = {};

  template <class T>
  QueryBlock(const AttendBackwardOf<T>& op, Index head, Range queries) {
    const AttentionShape& s = op.shape;
    Head(s, op.q, head).read(queries, q);
    Head(s, op.q, head).read_transposed(queries, q_transposed);
    Head(s, op.dy, head).read(queries, dy);
    Head(s, op.dy, head).read_transposed(queries, dy_transposed);
    copy(op.log_sums + head * s.tokens + queries.begin, queries.size(), log_sums);
    for (Index i = 0; i < queries.size(); ++i) {
      Vec sum = zeros();
      for_each_vector(
          s.head_size, [&, y = Head(s, op.y, head).token(queries.begin + i)](Index d, auto access) {
            sum = hn::MulAdd(access.load(y + d), access.load(dy + i * largest_head + d), sum);
          });
      means[i] = sum_of(sum);
    }
  }

  // From the scores and the weights' gradient, to the weights and the scores' gradient.
  void differentiate(const Block& block, float scale, float* p, float* ds) const {
    for (int at = 0; at < block.rows() * block_queries; at += block_queries) {
      for (int i = 0; i < block.columns(); i += lanes) {
        const Vec weight = decay(hn::MulSub(load(p + at + i), splat(scale), load(log_sums + i)));
        store(weight, p + at + i);
        store(weight * (load(ds + at + i) - load(means + i)) * splat(scale), ds + at + i);
      }
    }
  }
};

template <class T>
void attend_backward(Context& context, const AttendBackwardOf<T>& op) {
  const AttentionShape& s = op.shape;
  const Index size = Index{s.tokens} * largest_head;
  const ThreadScratch scratch(context, 4 * size);
  context.parallel_for(Index{s.batch} * s.heads, [&](Index head, int thread) {
    float *const k = scratch[thread], *const v = k + size, *const dk = v + size,
                 *const dv = dk + size;
    Head(s, op.k, head).read({0, s.tokens}, k);
    Head(s, op.v, head).read({0, s.tokens}, v);
    std::fill_n(dk, 2 * size, 0.0F);
    HWY_ALIGN float p[most_block_keys * block_queries], ds[most_block_keys * block_queries];
    for (Index first = 0; first < s.tokens; first += block_queries) {
      const Range queries{first, std::min<Index>(first + block_queries, s.tokens)};
      QueryBlock own(op, head, queries);
      for_each_block(s, queries, [&](const Block& block) {
        block.score(k, own.q_transposed, p);
        block.score(v, own.dy_transposed, ds);
        own.differentiate(block, s.scale(), p, ds);
        block.add_to_queries(k, ds, own.dq_transposed);
        block.add_to_keys(p, own.dy, dv);
        block.add_to_keys(ds, own.q, dk);
      });
      Head(s, op.dq, head).write_transposed(queries, own.dq_transposed);
    }
    Head(s, op.dk, head).write({0, s.tokens}, dk);
    Head(s, op.dv, head).write({0, s.tokens}, dv);
  });
}

PARSIMONY_BOTH_TYPES(Attend, attend)
PARSIMONY_BOTH_TYPES(AttendBackward, attend_backward)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(Attend, attend)
PARSIMONY_DISPATCH(AttendOnce, attend_once)
PARSIMONY_DISPATCH_TYPED(AttendBackward, attend_backward)
}  // namespace parsimony::cpu
#endif
