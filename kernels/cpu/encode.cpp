// Codes of rows: centre a few, multiply them by the axes, and round each to bytes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/encode.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// Copies some columns of a row less the origin's, and returns their squares.
HWY_INLINE Vec centre(const Encode& op, Index row, Range columns, float* to) {
  const float *const x = op.x + row * op.dim + columns.begin, *origin = op.origin + columns.begin;
  Vec squares = zeros();
  for_each_vector(columns.size(), [&](Index d, auto access) {
    const Vec centred = access.load(x + d) - access.load(origin + d);
    access.store(centred, to + d);
    squares = hn::MulAdd(centred, centred, squares);
  });
  return squares;
}

HWY_INLINE void round_to_bytes(const Encode& op, Index row, const float* along, Vec squares) {
  const int width = op.width;
  Vec largest = zeros(), leading = zeros(), errors = zeros();
  for (int j = 0; j < width; j += lanes) largest = hn::Max(largest, hn::Abs(load(along + j)));
  const float steps = op.steps_per_unit(hn::GetLane(hn::MaxOfLanes(Floats{}, largest)));
  const float scale = 1 / steps;
  std::uint8_t* const bytes = op.bytes + row * width;
  for (int j = 0; j < width; j += lanes) {
    const Vec value = load(along + j), level = hn::Round(value * splat(steps));
    Whole::store(level + splat(zero_byte), bytes + j);
    const Vec error = hn::NegMulAdd(level, splat(scale), value);
    errors = hn::MulAdd(error, error, errors);
    leading = hn::MulAdd(value, value, leading);
  }
  op.lengths_from(scale, sum_of(squares), sum_of(leading), sum_of(errors)).store(op.lengths, row);
}

void encode_along_axes(const Encode& op, Index first, int count, float* room) {
  float *const centred = room, *const along = room + Index{encoded_at_once} * projection_run;
  std::array<Vec, encoded_at_once> squares;
  squares.fill(zeros());
  for (Index column = 0; column < op.dim; column += projection_run) {
    const Range columns{column, std::min<Index>(column + projection_run, op.dim)};
    for (Index i = 0; i < count; ++i)
      squares[i] += centre(op, first + i, columns, centred + i * projection_run);
    multiply({.rows = count,
              .columns = op.width,
              .steps = static_cast<int>(columns.size()),
              .a = {centred, projection_run},
              .b = {op.axes + column * op.width, op.width},
              .start = {column == 0 ? nullptr : along, op.width},
              .c = along,
              .c_row = op.width});
  }
  for (Index i = 0; i < count; ++i) round_to_bytes(op, first + i, along + i * op.width, squares[i]);
}

void encode(Context& context, const Encode& op) {
  const ThreadScratch room(context, encode_room(op));
  context.parallel_for(ceil_div(op.count, encoded_at_once), [&](Index item, int thread) {
    const Index first = item * encoded_at_once;
    encode_rows(op, {first, std::min<Index>(first + encoded_at_once, op.count)}, room[thread]);
  });
}

}  // namespace

void encode_rows(const Encode& op, Range rows, float* room) {
  if (op.axes) return encode_along_axes(op, rows.begin, static_cast<int>(rows.size()), room);
  std::fill(room + op.dim, room + op.width, 0.0F);
  for (Index row = rows.begin; row < rows.end; ++row)
    round_to_bytes(op, row, room, centre(op, row, {0, op.dim}, room));
}

}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH(Encode, encode)
}
#endif
