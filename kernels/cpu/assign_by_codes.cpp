// Nearest centres through a filter. A block of rows gets bounds for a slab of centres at a time.
// Each row measures the centre with the least bound, and then those whose bounds are below its best
// distance. Where that leaves too many, the plain product takes over.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/assign_by_codes.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "kernels/cpu/byte_product.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

constexpr int filtered_rows = encoded_at_once, rows_in_item = 4 * filtered_rows;
constexpr int slab_centers = 1024, bounds_pitch = slab_centers + 16;

bool is_disabled(const Context& context, const std::string& family) {
  return std::ranges::count(context.chooser.disabled(), family) > 0;
}

bool uses_vnni(const Context& context) { return has_vnni() && !is_disabled(context, "vnni"); }

// Bit j says whether bounds[j] is below the limit.
HWY_INLINE std::uint64_t below(const float* bounds, float limit) {
  std::uint64_t word = 0;
#pragma GCC unroll 8
  for (int j = 0; j < 64; j += lanes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(Floats{}, load(bounds + j) < splat(limit),
                      reinterpret_cast<std::uint8_t*>(&bits));
    word |= bits << j;
  }
  return word;
}

HWY_INLINE int position_of(float value, const float* bounds, int count) {
  for (int j = 0; j < count; j += lanes) {
    const auto equal = load(bounds + j) == splat(value);
    if (!hn::AllFalse(Floats{}, equal))
      return j + static_cast<int>(hn::FindFirstTrue(Floats{}, equal));
  }
  return 0;
}

class Filter {
 public:
  Filter(Context& context, const AssignByCodes& op)
      : op_(op.assign),
        centers_(context, op.centers, op_.k, op.width),
        bounds_(context, Index{filtered_rows} * bounds_pitch),
        tile_(uses_vnni(context) ? bound_tile<true> : bound_tile<false>) {
    // In cycles. A product in bytes takes about 0.3 of float32's time with VNNI, and 0.6 without.
    const double vectors = 1.0 * op_.rows.dim / lanes, to_measure = 2 * vectors + 30;
    const double saved = vectors / 2 - (uses_vnni(context) ? 0.3 : 0.6) * op.width / lanes / 2;
    most_measured_ = static_cast<Index>(filtered_rows * (3 + op_.k * saved / to_measure));
  }

  // `codes` are those of a whole block. It gives up, and returns false, when measuring has cost
  // more than the filter has saved.
  bool label(Range rows, const Codes& codes, int thread) const {
    std::array<Nearest<float>, filtered_rows> nearest;
    for (int i = 0; i < rows.size(); ++i) nearest[i] = {op_, static_cast<int>(rows.begin) + i};
    float* const bounds = bounds_[thread];
    Index measured = 0;
    for (int first = 0; first < centers_.count(); first += slab_centers) {
      const int count = std::min(slab_centers, centers_.count() - first);
      std::array<Vec, filtered_rows> least;
      bound_slab(codes, first, count, rows, bounds, least);
      // Rows take each step together, so that one's wait for memory overlaps another's.
      std::array<int, filtered_rows> likeliest;
      std::array<float, filtered_rows> squares;
      for (Index i = 0; i < rows.size(); ++i) {
        squares[i] = CodeLengths::at(codes.lengths, i).square();
        const float lowest = hn::GetLane(hn::MinOfLanes(Floats{}, least[i]));
        likeliest[i] = lowest < nearest[i].limit() - squares[i]
                           ? position_of(lowest, bounds + i * bounds_pitch, count)
                           : -1;
      }
      for (Index i = 0; i < rows.size(); ++i) {
        if (likeliest[i] >= 0) nearest[i].offer(first + likeliest[i]), ++measured;
      }
      for (Index i = 0; i < rows.size(); ++i) {
        if (likeliest[i] < 0) continue;
        bounds[i * bounds_pitch + likeliest[i]] = INFINITY;
        measured +=
            measure_the_rest(nearest[i], squares[i], first, count, bounds + i * bounds_pitch);
        if (measured > most_measured_) return false;
      }
    }
    for (int i = 0; i < rows.size(); ++i) op_.labels[rows.begin + i] = nearest[i].label();
    return true;
  }

 private:
  // The product leaves memory idle, so meanwhile it asks for the rows that are measured next.
  void bound_slab(const Codes& codes, int first, int count, Range rows, float* bounds,
                  std::array<Vec, filtered_rows>& least) const {
    least.fill(splat(INFINITY));
    const Index width = Index{4} * centers_.words_per_code(), dim = op_.rows.dim;
    const Index tiles = Index{count} / centers_in_panel * (filtered_rows / byte_tile_rows);
    const Index per_tile = ceil_div(rows.size() * dim, 16 * tiles);
    Index ahead = rows.end * dim;
    const Index end = first > 0 ? 0 : std::min(ahead + rows.size() * dim, op_.rows.size());
    for (int panel = 0; panel < count; panel += centers_in_panel) {
      for (Index i = 0; i < filtered_rows; i += byte_tile_rows) {
        for (Index line = 0; line < per_tile && ahead < end; ++line, ahead += 16)
          __builtin_prefetch(op_.x + ahead, 0, 2);
        if (centers_.count() > slab_centers)
          centers_.prefetch(first + panel + centers_in_panel, i / byte_tile_rows,
                            filtered_rows / byte_tile_rows);
        tile_({codes.bytes + i * width, codes.lengths + i * CodeLengths::floats}, centers_,
              first + panel, bounds + i * bounds_pitch + panel, bounds_pitch, &least[i]);
      }
    }
  }

  // Returns how many centres it measured.
  static HWY_INLINE int measure_the_rest(Nearest<float>& nearest, float row_square, int first,
                                         int count, const float* bounds) {
    std::array<std::uint64_t, slab_centers / 64> left;
    unsigned words_left = 0;
    const float limit = nearest.limit() - row_square;
    for (Index word = 0; word < count / 64; ++word) {
      left[word] = below(bounds + 64 * word, limit);
      words_left |= (left[word] != 0 ? 1U : 0) << word;
    }
    int measured = 0;
    for (; words_left != 0; words_left &= words_left - 1) {
      const int word = std::countr_zero(words_left);
      for (std::uint64_t bits = left[word]; bits != 0; bits &= bits - 1) {
        const int j = 64 * word + std::countr_zero(bits);
        if (bounds[j] < nearest.limit() - row_square) nearest.offer(first + j), ++measured;
      }
    }
    return measured;
  }

  Assign op_;
  PackedCenters centers_;
  ThreadScratch bounds_;
  decltype(&bound_tile<false>) tile_;
  Index most_measured_;
};

// A filter that has failed is likely to fail again, so a thread leaves it alone for ever longer.
// Both ways give the same labels, so it does not matter which rows a thread gets.
struct alignas(64) Backoff {
  int wait = 0, next_wait = 4;

  bool waits() { return wait > 0 && wait-- > 0; }
  void record(bool failed) {
    wait = failed ? next_wait : 0;
    next_wait = failed ? std::min(2 * next_wait, 64) : 4;
  }
};

// fill(rows, bytes, lengths, thread) writes the codes of a block of rows.
template <class Fill>
void filter_rows(Context& context, AssignByCodes op, const Fill& fill) {
  op.assign.exact = true;
  const Filter filter(context, op);
  const PlainAssign<float> plain(context, op.assign);
  const Index lengths_size = round_up(filtered_rows * CodeLengths::floats, 16);
  const Index block_size = lengths_size + Index{filtered_rows} * op.width / 4;
  const ThreadScratch blocks(context, block_size);
  const Scratch<Backoff> backoffs(context, context.threads());
  for (int thread = 0; thread < context.threads(); ++thread) {
    std::fill_n(blocks[thread], block_size, 0.0F);
    backoffs[thread] = {};
  }
  context.parallel_for(ceil_div(op.assign.rows.count, rows_in_item), [&](Index item, int thread) {
    Range left{item * rows_in_item,
               std::min<Index>((item + 1) * rows_in_item, op.assign.rows.count)};
    auto* const bytes = reinterpret_cast<std::uint8_t*>(blocks[thread] + lengths_size);
    if (!backoffs[thread].waits()) {
      while (left.size() > 0) {
        const Range rows{left.begin, std::min(left.begin + filtered_rows, left.end)};
        fill(rows, bytes, blocks[thread], thread);
        if (!filter.label(rows, {bytes, blocks[thread]}, thread)) break;
        left.begin = rows.end;
      }
      backoffs[thread].record(left.size() > 0);
    }
    plain.label(left, thread);
  });
}

void assign_by_codes(Context& context, const AssignByCodes& op) {
  filter_rows(context, op, [&](Range rows, std::uint8_t* bytes, float* lengths, int) {
    constexpr int floats = CodeLengths::floats;
    std::copy_n(op.rows.bytes + rows.begin * op.width, rows.size() * op.width, bytes);
    std::copy_n(op.rows.lengths + rows.begin * floats, rows.size() * floats, lengths);
  });
}

// Bytes are coarse far from the origin. A mean would follow one outlying centre, so this is the
// median of a few, column by column.
void find_origin(const Assign& op, float* origin) {
  for_each_vector(op.rows.dim, [&](Index d, auto access) {
    std::array<Vec, 15> sorted;
    for (Index i = 0; i < std::ssize(sorted); ++i) {
      sorted[i] = access.load(op.centers + i * op.k / std::ssize(sorted) * op.rows.dim + d);
      for (Index j = i; j > 0; --j) {
        const Vec larger = hn::Max(sorted[j - 1], sorted[j]);
        sorted[j - 1] = hn::Min(sorted[j - 1], sorted[j]);
        sorted[j] = larger;
      }
    }
    access.store(sorted[sorted.size() / 2], origin + d);
  });
}

}  // namespace

// A row's code and its one measurement cost as much as some dozens of centres do in the product.
bool bytes_are_faster(const Context& context, const Assign& op) {
  const Rows& rows = op.rows;
  if (lanes < 8 || rows.interleave > 1 || rows.count < 2048 || rows.dim > widest_code ||
      is_disabled(context, "bytes"))
    return false;
  return rows.dim >= 64 && op.k >= (uses_vnni(context) ? 64 : 128) &&
         Index{rows.dim} * op.k >= 16384;
}

void assign_by_bytes(Context& context, const Assign& op) {
  const int dim = op.rows.dim, width = round_up(dim, code_multiple);
  const Scratch<float> origin(context, dim), lengths(context, Index{op.k} * CodeLengths::floats);
  const Scratch<std::uint8_t> bytes(context, Index{op.k} * width);
  find_origin(op, origin.data());
  const int levels = uses_vnni(context) ? row_levels : center_levels;
  const Encode of_centers{op.k,          dim,     width,        levels,        op.centers,
                          origin.data(), nullptr, bytes.data(), lengths.data()};
  run(context, of_centers);
  const ThreadScratch room(context, encode_room(of_centers));
  filter_rows(context, {op, width, {}, {bytes.data(), lengths.data()}},
              [&](Range rows, std::uint8_t* row_bytes, float* row_lengths, int thread) {
                encode_rows(
                    {static_cast<int>(rows.size()), dim, width, row_levels, op.x + rows.begin * dim,
                     origin.data(), nullptr, row_bytes, row_lengths},
                    {0, rows.size()}, room[thread]);
              });
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(AssignByCodes, assign_by_codes)
}
#endif
