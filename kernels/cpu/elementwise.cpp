// Kernels that stream flat arrays: activations, dropout, the batch and the optimiser.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/batch.h"
#include "kernels/cpu/simd.h"
#include "kernels/elementwise.h"
#include "kernels/optimizer.h"

HWY_BEFORE_NAMESPACE();
namespace parsimony::cpu::HWY_NAMESPACE {
namespace {

template <class Body>
void stream(Context& context, Index count, const Body& body) {
  context.parallel_ranges(count, stream_grain, [&](Range range) { for_each_vector(range, body); });
}

HWY_INLINE Vec activated(Activation function, Vec x) {
  if (function == Activation::relu) return relu(x);
  if (function == Activation::elu) return hn::IfThenElse(x < zeros(), exp(x) - splat(1), x);
  return splat(1) / (splat(1) + exp(hn::Neg(x)));
}

HWY_INLINE Vec slope(Activation function, Vec y) {
  if (function == Activation::sigmoid) return y * (splat(1) - y);
  return hn::IfThenElse(y > zeros(), splat(1),
                        function == Activation::elu ? y + splat(1) : zeros());
}

template <class T>
void activate(Context& context, const ActivateOf<T>& op) {
  stream(context, op.count, [op](Index i, auto access) {
    access.store(activated(op.function, access.load(op.x + i)), op.y + i);
  });
}

template <class T>
void activate_backward(Context& context, const ActivateBackwardOf<T>& op) {
  stream(context, op.count, [op](Index i, auto access) {
    access.store(access.load(op.dy + i) * slope(op.function, access.load(op.y + i)), op.dx + i);
  });
}

template <class T>
void dropout(Context& context, const DropoutOf<T>& op) {
  const Random at_step = op.random.fork(*op.step);
  stream(context, op.count, [&](Index i, auto access) {
    float factors[lanes];
    for (int lane = 0; lane < lanes; ++lane) factors[lane] = op.factor(at_step, i + lane);
    access.store(access.load(op.x + i) * load(factors), op.y + i);
  });
}

template <class T, class To>
void scale(Context& context, const ScaleOf<T, To>& op) {
  stream(context, op.count, [op](Index i, auto access) {
    const Vec old = op.write == Write::accumulate ? access.load(op.y + i) : zeros();
    access.store(hn::MulAdd(splat(op.scale), access.load(op.x + i), old), op.y + i);
  });
}

// Two rows of the image are mixed on vectors, and then neighbouring pixels of that mix.
void gather_zoomed(const GatherBatch& op, const GatherBatch::Pick& pick, float* x) {
  using Between = GatherBatch::Between;
  const Index line = Index{op.width} * op.channels;
  const std::uint8_t* const pixels = op.pixels + Index{pick.place} * op.image_size();
  std::vector<float> mixed(line);
  std::vector<Between> columns(op.width);
  for (int j = 0; j < op.width; ++j)
    columns[j] =
        Between::of(pick.mirrored ? op.width - 1 - j : j, pick.left, pick.column_step, op.width);
  for (int row = 0; row < op.height; ++row) {
    const Between rows = Between::of(row, pick.top, pick.row_step, op.height);
    for_each_vector(line, [&](Index i, auto access) {
      const auto value = [&](Index at) {
        return (access.load(pixels + at) - access.load(op.mean + at)) * access.load(op.scale + at);
      };
      const Vec upper = value(rows.first * line + i);
      access.store(hn::MulAdd(splat(rows.share), value(rows.second * line + i) - upper, upper),
                   &mixed[i]);
    });
    for (const Between& column : columns) {
      for (int c = 0; c < op.channels; ++c)
        *x++ = column.mix(mixed[column.first * op.channels + c],
                          mixed[column.second * op.channels + c]);
    }
  }
}

void gather_batch(Context& context, const GatherBatch& op) {
  context.parallel_for(op.batch, [&](Index slot, int) {
    const GatherBatch::Pick pick = op.pick(slot);
    op.batch_labels[slot] = op.labels[pick.image];
    float* x = op.x + slot * op.image_size();
    if (op.zooms()) return gather_zoomed(op, pick, x);
    if (pick.down == 0 && pick.right == 0 && !pick.mirrored) {
      const std::uint8_t* pixels = op.pixels + Index{pick.place} * op.image_size();
      return for_each_vector(op.image_size(), [&](Index i, auto access) {
        access.store(
            (access.load(pixels + i) - access.load(op.mean + i)) * access.load(op.scale + i),
            x + i);
      });
    }
    for (int row = 0; row < op.height; ++row) {
      for (int column = 0; column < op.width; ++column) {
        for (int c = 0; c < op.channels; ++c) *x++ = op.value(pick, row, column, c);
      }
    }
  });
}

void sgd_step(Context& context, const SgdStep& op) {
  const auto rate = static_cast<float>(op.schedule.at(*op.step));
  const auto update = [&](Index first, Index count, float decay) {
    stream(context, count, [=](Index i, auto access) {
      const Vec weight = access.load(op.weights + first + i);
      const Vec gradient = hn::MulAdd(splat(decay), weight, access.load(op.gradient + first + i));
      const Vec velocity =
          hn::MulAdd(splat(op.momentum), access.load(op.velocity + first + i), gradient);
      access.store(velocity, op.velocity + first + i);
      const Vec direction =
          op.nesterov ? hn::MulAdd(splat(op.momentum), velocity, gradient) : velocity;
      access.store(hn::NegMulAdd(splat(rate), direction, weight), op.weights + first + i);
    });
  };
  update(0, op.decayed, op.weight_decay);
  update(op.decayed, op.count - op.decayed, 0);
}

void adamw_step(Context& context, const AdamWStep& op) {
  const AdamWStep::Factors factors = op.factors();
  for (const Range range : {Range{0, op.decayed}, Range{op.decayed, op.count}}) {
    const float decay = range.end <= op.decayed ? op.weight_decay : 0;
    stream(context, range.size(), [=](Index i, auto access) {
      i += range.begin;
      const Vec g = access.load(op.gradient + i), weight = access.load(op.weights + i);
      const Vec mean =
          hn::MulAdd(splat(op.beta1), access.load(op.mean + i), splat(1 - op.beta1) * g);
      const Vec square =
          hn::MulAdd(splat(op.beta2), access.load(op.mean_square + i), splat(1 - op.beta2) * g * g);
      const Vec direction = splat(factors.of_mean) * mean /
                            (hn::Sqrt(splat(factors.of_square) * square) + splat(op.epsilon));
      access.store(mean, op.mean + i);
      access.store(square, op.mean_square + i);
      access.store(weight - splat(factors.rate) * hn::MulAdd(splat(decay), weight, direction),
                   op.weights + i);
    });
  }
}

PARSIMONY_BOTH_TYPES(Activate, activate)
PARSIMONY_BOTH_TYPES(ActivateBackward, activate_backward)
PARSIMONY_BOTH_TYPES(Dropout, dropout)
PARSIMONY_BOTH_TYPES(Scale, scale)
void widen(Context& context, const Widen& op) { scale(context, op); }
void narrow(Context& context, const Narrow& op) { scale(context, op); }

}  // namespace
}  // namespace parsimony::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace parsimony::cpu {
PARSIMONY_DISPATCH_TYPED(Activate, activate)
PARSIMONY_DISPATCH_TYPED(ActivateBackward, activate_backward)
PARSIMONY_DISPATCH_TYPED(Dropout, dropout)
PARSIMONY_DISPATCH_TYPED(Scale, scale)
PARSIMONY_DISPATCH(Widen, widen)
PARSIMONY_DISPATCH(Narrow, narrow)
PARSIMONY_DISPATCH(GatherBatch, gather_batch)
PARSIMONY_DISPATCH(SgdStep, sgd_step)
PARSIMONY_DISPATCH(AdamWStep, adamw_step)

void run(Context&, const GatherRows& op) { reference::run(op); }  // a few copies
void run(Context&, const FinishStep& op) { reference::run(op); }  // a dozen scalars
}  // namespace parsimony::cpu
#endif
