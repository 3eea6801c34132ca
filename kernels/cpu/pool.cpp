// A work item is one image, and vectors run across channels. The backward pass starts the image's
// dx as the clustering gradient (or zeros) and adds the windows to it while it is still in cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pool.cpp"
#include <hwy/foreach_target.h>

#include <numeric>

#include "kernels/cpu/simd.h"
#include "kernels/pool.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

// A window's extent is a constant when it is a whole 3 x 3, so that the usual case unrolls.
template <class Extent>
struct Window {
  Extent rows, columns;
  int side;
  Index pitch, channels;
  int first_cell = 0;  // the number of the first cell inside the input

  HWY_INLINE Vec share() const { return splat(1.0F / static_cast<float>(rows * columns)); }

  // Calls visit(offset from the window's corner, the cell's number).
  template <class Visit>
  HWY_INLINE void for_each_cell(const Visit& visit) const {
    const int height = rows, width = columns;
#pragma GCC unroll 3
    for (int r = 0; r < height; ++r) {
#pragma GCC unroll 3
      for (int c = 0; c < width; ++c)
        visit(r * pitch + c * channels, splat(static_cast<float>(first_cell + r * side + c)));
    }
  }
};

// Calls body(window, input offset, output offset, access) for each output vector of an image.
template <class Body>
HWY_INLINE void for_each_window(const PoolShape s, Index image, const Body& body) {
  const Index pitch = Index{s.width} * s.channels;
  const int out_height = s.out_height(), out_width = s.out_width();
  Index out = image * out_height * out_width * s.channels;
  for (int i = 0; i < out_height; ++i) {
    for (int j = 0; j < out_width; ++j, out += s.channels) {
      const Index in = (image * s.height + s.start(i) + s.skipped(i)) * pitch +
                       Index{s.start(j) + s.skipped(j)} * s.channels;
      const auto across_channels = [&](auto window) {
        for_each_vector(s.channels,
                        [&](Index c, auto access) { body(window, in + c, out + c, access); });
      };
      const int rows = s.extent(i, s.height), columns = s.extent(j, s.width);
      if (s.window == 3 && rows == 3 && columns == 3) {
        across_channels(Window<std::integral_constant<int, 3>>{{}, {}, 3, pitch, s.channels});
      } else {
        across_channels(Window<int>{rows, columns, s.window, pitch, s.channels,
                                    s.skipped(i) * s.window + s.skipped(j)});
      }
    }
  }
}

template <class T>
HWY_FLATTEN void forward_image(const PoolForwardOf<T> op, Index image) {
  const auto rectified = [relu_first = op.shape.relu](Vec v) { return relu_first ? relu(v) : v; };
  if (op.shape.kind == Pooling::average) {
    return for_each_window(op.shape, image, [&](auto window, Index in, Index out, auto access) {
      Vec sum = zeros();
      window.for_each_cell(
          [&](Index cell, Vec) { sum += rectified(access.load(op.x + in + cell)); });
      access.store(sum * window.share(), op.y + out);
    });
  }
  for_each_window(op.shape, image, [&](auto window, Index in, Index out, auto access) {
    // Three short chains of dependence, since one through all the comparisons would be slow.
    Vec best = splat(-INFINITY), winner = splat(window.first_cell), last_nan = splat(-1);
    window.for_each_cell([&](Index cell, Vec number) {
      const Vec value = access.load(op.x + in + cell);
      winner = hn::IfThenElse(value > best, number, winner);
      best = hn::Max(value, best);
      last_nan = hn::IfThenElse(hn::IsNaN(value), number, last_nan);
    });
    const auto no_nan = last_nan < zeros();
    access.store(hn::IfThenElse(no_nan, rectified(best), splat(NAN)), op.y + out);
    access.store(hn::IfThenElse(no_nan, winner, last_nan), op.winners + out);
  });
}

template <class T>
HWY_FLATTEN void add_backward_image(const PoolBackwardOf<T> op, Index image, float* sums) {
  const Index first = op.shape.input_size() / op.shape.batch * image;
  const auto gated = [&](Vec gradient, const T* gate, auto access) {
    return op.shape.relu ? hn::IfThenElseZero(access.load(gate) > zeros(), gradient) : gradient;
  };
  const auto add_to_dx = [&](Vec gradient, Index at, auto access) {
    put(gradient, sums + (at - first), Write::accumulate, access);
  };
  if (op.shape.kind == Pooling::average) {
    return for_each_window(op.shape, image, [&](auto window, Index in, Index out, auto access) {
      const Vec gradient = access.load(op.dy + out) * window.share();
      window.for_each_cell([&](Index cell, Vec) {
        add_to_dx(gated(gradient, op.x + in + cell, access), in + cell, access);
      });
    });
  }
  // The maximum passed the ReLU exactly when y did, and y is a quarter of x's size.
  for_each_window(op.shape, image, [&](auto window, Index in, Index out, auto access) {
    const Vec gradient = gated(access.load(op.dy + out), op.y + out, access);
    const Vec winner = access.load(op.winners + out);
    window.for_each_cell([&](Index cell, Vec number) {
      add_to_dx(hn::IfThenElseZero(winner == number, gradient), in + cell, access);
    });
  });
}

template <class T>
void pool_forward(Context& context, const PoolForwardOf<T>& op) {
  context.parallel_for(op.shape.batch, [&](Index image, int) { forward_image(op, image); });
}

template <class T>
void pool_backward(Context& context, const PoolBackwardOf<T>& op) {
  const Index image_size = op.shape.input_size() / op.shape.batch;
  // bfloat16 is summed aside, so that it is rounded once.
  const ThreadScratch aside(context, is_bf16<T> ? image_size : 0);
  const Scratch<double> penalties(context, op.shape.batch);
  context.parallel_for(op.shape.batch, [&](Index image, int thread) {
    float* sums = aside[thread];
    if constexpr (!is_bf16<T>) sums = op.dx + image * image_size;
    if (op.pull) {
      penalties[image] =
          pull_groups(*op.pull, split(op.pull->rows.groups(), op.shape.batch, image), sums);
    } else {
      std::fill_n(sums, image_size, 0.0F);
    }
    add_backward_image(op, image, sums);
    if (is_bf16<T>) copy(sums, image_size, op.dx + image * image_size);
  });
  if (op.pull) *op.pull->penalty = std::accumulate(&penalties[0], &penalties[op.shape.batch], 0.0);
}

PARSIMONY_BOTH_TYPES(PoolForward, pool_forward)
PARSIMONY_BOTH_TYPES(PoolBackward, pool_backward)

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(PoolForward, pool_forward)
PARSIMONY_DISPATCH_TYPED(PoolBackward, pool_backward)
}  // namespace parsimony::cpu
#endif
