// Max and average pooling. Windows are cut at the input's border, so padding only moves them.
#pragma once

#include <optional>

#include "kernels/cluster.h"

namespace parsimony {

enum class Pooling { max, average };

struct PoolShape {
  int batch, height, width, channels;
  Pooling kind;
  int window, stride;  // window <= 15, so that a cell's number fits a byte
  bool relu = false;   // pool relu(x) without storing it
  int pad = 0;         // at most half of the window
  bool ceil_mode = true;

  // In ceil mode no window starts outside the input, and an input smaller than the window gets one.
  PARSIMONY_HD int pooled(int size) const {
    const int room = size + 2 * pad - window;
    if (room <= 0 || !ceil_mode) return room <= 0 ? 1 : room / stride + 1;
    const int windows = ceil_div(room, stride) + 1;
    return (windows - 1) * stride < size + pad ? windows : windows - 1;
  }
  // Where window number `position` starts, which may be in the padding, and how many of its cells
  // come before the input.
  PARSIMONY_HD int start(int position) const { return position * stride - pad; }
  PARSIMONY_HD int skipped(int position) const {
    return start(position) < 0 ? -start(position) : 0;
  }
  // How many of its cells lie inside an axis of `size`.
  PARSIMONY_HD int extent(int position, int size) const {
    const int end = size - start(position);
    return (end < window ? end : window) - skipped(position);
  }
  PARSIMONY_HD int out_height() const { return pooled(height); }
  PARSIMONY_HD int out_width() const { return pooled(width); }
  Index input_size() const { return Index{batch} * height * width * channels; }
  Index output_size() const { return Index{batch} * out_height() * out_width() * channels; }
  Index winner_count() const { return kind == Pooling::max ? output_size() : 0; }
};

// Max pooling stores in `winners` the cell (row * window + column) of the first maximum, or of a
// NaN. Average pooling ignores `winners`, and divides by the cells inside the input.
template <class T>
struct PoolForwardOf {
  PoolShape shape;
  const T* x;
  T* y;
  std::uint8_t* winners;

  Access access() const {
    return Access()
        .reads(x, shape.input_size())
        .writes(y, shape.output_size())
        .writes(winners, shape.winner_count());
  }
};
PARSIMONY_TYPED_KERNELS(PoolForward)
PARSIMONY_CUDA_CANDIDATES(PoolForward)

// Overwrites dx. With `pull` (on the same x and dx, overwriting) dx also gets the clustering
// gradient, which saves reading and writing it a second time.
template <class T>
struct PoolBackwardOf {
  PoolShape shape;
  const T *x, *y, *dy;
  const std::uint8_t* winners;
  T* dx;
  std::optional<ClusterPenaltyOf<T>> pull = std::nullopt;

  Access access() const {
    return (pull ? pull->access() : Access())
        .reads(x, shape.input_size())
        .reads(y, shape.output_size())
        .reads(dy, shape.output_size())
        .reads(winners, shape.winner_count())
        .writes(dx, shape.input_size());
  }
};
PARSIMONY_TYPED_KERNELS(PoolBackward)
PARSIMONY_TYPED_TRIAL(PoolBackward)
PARSIMONY_CUDA_CANDIDATES(PoolBackward)

}  // namespace parsimony
