// Max and average pooling: unpadded, in ceil mode, with windows cut at the bottom and right.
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

  // No window starts outside the input, and an input smaller than the window gets one.
  PARSIMONY_HD int pooled(int size) const {
    const int windows = size > window ? ceil_div(size - window, stride) + 1 : 1;
    return (windows - 1) * stride < size ? windows : windows - 1;
  }
  // How many cells of window number `position` lie inside an axis of `size`.
  PARSIMONY_HD int extent(int position, int size) const {
    return size - position * stride < window ? size - position * stride : window;
  }
  PARSIMONY_HD int out_height() const { return pooled(height); }
  PARSIMONY_HD int out_width() const { return pooled(width); }
  Index input_size() const { return Index{batch} * height * width * channels; }
  Index output_size() const { return Index{batch} * out_height() * out_width() * channels; }
};

// Max pooling stores in `winners` the cell (row * window + column) of the first maximum, or of a
// NaN. Average pooling ignores `winners`, and divides by the cells inside the input.
struct PoolForward {
  PoolShape shape;
  const float* x;
  float* y;
  std::uint8_t* winners;
};
PARSIMONY_KERNELS(PoolForward)

// Overwrites dx. With `pull` (on the same x and dx, overwriting) dx also gets the clustering
// gradient, which saves reading and writing it a second time.
struct PoolBackward {
  PoolShape shape;
  const float *x, *y, *dy;
  const std::uint8_t* winners;
  float* dx;
  std::optional<ClusterPenalty> pull = std::nullopt;
};
PARSIMONY_KERNELS(PoolBackward)

}  // namespace parsimony
