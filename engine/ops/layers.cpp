#include "engine/ops/layers.h"

#include "engine/ops/pool_fusion.h"

namespace parsimony::ops {

ConvShape conv_shape(const Shape& x, const Shape& weight, ConvGeometry geometry) {
  const auto [stride, pad, groups] = geometry;
  if (stride < 1 || pad < 0 || groups < 1 || weight.h < 1 || weight.h != weight.w ||
      weight.n % groups != 0 || weight.c * groups != x.c) {
    throw Error(
        "conv: weights of {} with stride {}, pad {} and {} groups do not suit an input of {}",
        to_string(weight), stride, pad, groups, to_string(x));
  }
  if (std::min(x.h, x.w) + 2 * pad < weight.h)
    throw Error("conv: an input of {} x {} is smaller than the {} x {} kernel", x.w, x.h, weight.w,
                weight.h);
  return {.batch = x.n,
          .height = x.h,
          .width = x.w,
          .channels = x.c,
          .filters = weight.n,
          .kernel = weight.h,
          .stride = stride,
          .pad = pad,
          .groups = groups};
}

Tensor conv(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
            ConvGeometry geometry) {
  const ConvShape s = conv_shape(x.shape(), weight.shape(), geometry);
  if (bias && bias.size() != s.filters)
    throw Error("conv: {} biases for {} filters", bias.size(), s.filters);
  Tensor y(tape.device(), {s.batch, s.out_height(), s.out_width(), s.filters});
  tape.run(ConvForward{s, x.data(), weight.data(), bias ? bias.data() : nullptr, y.data()});
  weight.require_gradient();
  if (bias) bias.require_gradient();
  tape.record({x, weight, bias}, y, [=, &tape](const float* dy) {
    const GradientPart dbias(bias, tape.device());
    if (dbias.data() || !weight.frozen()) {
      tape.contribute_or_discard(weight, [&](float* dweight) {
        tape.run(ConvWeightGradient{s, x.data(), dy, dweight, dbias.data()});
      });
    }
    dbias.add();
    tape.contribute(x, [&](float* dx) { tape.run(ConvInputGradient{s, dy, weight.data(), dx}); });
  });
  return y;
}

Tensor dense(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const int batch = x.shape().n, inputs = static_cast<int>(x.shape().image_size()),
            units = weight.shape().n;
  if (weight.shape().image_size() != inputs || bias.size() != units) {
    throw Error("dense: weights of {} and {} biases do not suit an input of {}",
                to_string(weight.shape()), bias.size(), to_string(x.shape()));
  }
  Tensor y(tape.device(), {batch, 1, 1, units});
  tape.run(Matmul{.rows = batch,
                  .columns = units,
                  .depth = inputs,
                  .a = x.data(),
                  .b = weight.data(),
                  .b_transposed = true,
                  .bias = bias.data(),
                  .c = y.data()});
  weight.require_gradient();
  bias.require_gradient();
  tape.record({x, weight, bias}, y, [=, &tape](const float* dy) {
    const auto target = [](const Tensor& of) {
      return of.frozen() ? Tensor::GradientTarget{} : of.gradient_target();
    };
    const Tensor::GradientTarget dweight = target(weight), dbias = target(bias);
    const bool together = dweight.data && dbias.write == dweight.write;
    if (dweight.data) {
      tape.run(Matmul{.rows = units,
                      .columns = inputs,
                      .depth = batch,
                      .a = dy,
                      .a_transposed = true,
                      .b = x.data(),
                      .c = dweight.data,
                      .write = dweight.write,
                      .a_sums = together ? dbias.data : nullptr});
    }
    if (dbias.data && !together) tape.run(ColumnSum{batch, units, dy, dbias.data, dbias.write});
    if (!x.needs_gradient()) return;
    const Tensor::GradientTarget dx = x.gradient_target();
    tape.run(Matmul{.rows = batch,
                    .columns = inputs,
                    .depth = units,
                    .a = dy,
                    .b = weight.data(),
                    .c = dx.data,
                    .write = dx.write});
  });
  return y;
}

PoolShape pool_shape(const Shape& x, PoolGeometry geometry) {
  if (geometry.window < 1 || geometry.window > 15 || geometry.stride < 1) {
    throw Error("pool: window {} and stride {}; the window must be 1 to 15 and the stride positive",
                geometry.window, geometry.stride);
  }
  if (geometry.pad < 0 || geometry.pad > geometry.window / 2)
    throw Error("pool: a pad of {} is not from 0 to half of the window, {}", geometry.pad,
                geometry.window);
  return {.batch = x.n,
          .height = x.h,
          .width = x.w,
          .channels = x.c,
          .kind = geometry.kind,
          .window = geometry.window,
          .stride = geometry.stride,
          .relu = geometry.relu,
          .pad = geometry.pad,
          .ceil_mode = geometry.ceil_mode};
}

Tensor pool(Tape& tape, const Tensor& x, PoolGeometry geometry) {
  const PoolShape s = pool_shape(x.shape(), geometry);
  Tensor y(tape.device(), {s.batch, s.out_height(), s.out_width(), s.channels});
  const auto winners =
      std::make_shared<Buffer<std::uint8_t>>(tape.device(), s.kind == Pooling::max ? y.size() : 0);
  tape.run(PoolForward{s, x.data(), y.data(), winners->data()});
  tape.record({x}, y, [=, &tape](const float* dy) {
    tape.contribute(x, [&](float* dx) {
      tape.run(PoolBackward{s, x.data(), y.data(), dy, winners->data(), dx,
                            take_clustering(tape, x, dx)});
    });
  });
  return y;
}

Tensor activate(Tape& tape, const Tensor& x, Activation function) {
  Tensor y(tape.device(), x.shape());
  tape.run(Activate{function, x.size(), x.data(), y.data()});
  tape.record({x}, y, [=, &tape](const float* dy) {
    tape.contribute(x, [&](float* dx) {
      tape.run(ActivateBackward{function, x.size(), y.data(), dy, dx});
    });
  });
  return y;
}

static Tensor normalize_locally(Tape& tape, const Tensor& x, bool relu) {
  const LrnShape s{
      .pixels = static_cast<int>(x.size() / x.shape().c), .channels = x.shape().c, .relu = relu};
  Tensor y(tape.device(), x.shape());
  tape.run(LrnForward{s, x.data(), y.data()});
  tape.record({x}, y, [=, &tape](const float* dy) {
    tape.contribute(x, [&](float* dx) { tape.run(LrnBackward{s, x.data(), dy, dx}); });
  });
  return y;
}

Tensor lrn(Tape& tape, const Tensor& x) { return normalize_locally(tape, x, false); }
Tensor relu_lrn(Tape& tape, const Tensor& x) { return normalize_locally(tape, x, true); }

Tensor dropout(Tape& tape, const Tensor& x, float probability, const DropoutKey& noise) {
  if (!(probability >= 0 && probability < 1))
    throw Error("dropout: the probability is {}, not from 0 to below 1", probability);
  if (!tape.training() || probability == 0) return x;
  const auto mask = [=, &tape](const float* from, float* to) {
    tape.run(Dropout{x.size(), probability, noise.random, noise.step,
                     noise.first_image * x.shape().image_size(), from, to});
  };
  Tensor y(tape.device(), x.shape());
  mask(x.data(), y.data());
  tape.record({x}, y, [=, &tape](const float* dy) {
    tape.contribute(x, [&](float* dx) { mask(dy, dx); });
  });
  return y;
}

}  // namespace parsimony::ops
