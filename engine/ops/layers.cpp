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

template <class T>
static Tensor conv_as(Tape& tape, const ConvShape& s, const Tensor& x, const Tensor& weight,
                      const Tensor& bias) {
  Tensor y(tape.device(), {s.batch, s.out_height(), s.out_width(), s.filters}, x.element());
  tape.run(ConvForwardOf<T>{s, x.values<T>(), weight.data(), bias ? bias.data() : nullptr,
                            y.values<T>()});
  weight.require_gradient();
  if (bias) bias.require_gradient();
  tape.record<T>({x, weight, bias}, y, [=, &tape](const T* dy) {
    const GradientPart dbias(bias, tape.device());
    if (dbias.data() || !weight.frozen()) {
      tape.contribute_or_discard(weight, [&](float* dweight) {
        tape.run(ConvWeightGradientOf<T>{s, x.values<T>(), dy, dweight, dbias.data()});
      });
    }
    dbias.add();
    if (!x.needs_gradient()) return;
    const auto [dx, write] = x.gradient_target<T>();
    tape.run(ConvInputGradientOf<T>{s, dy, weight.data(), dx, write});
  });
  return y;
}

Tensor conv(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
            ConvGeometry geometry) {
  const ConvShape s = conv_shape(x.shape(), weight.shape(), geometry);
  if (bias && bias.size() != s.filters)
    throw Error("conv: {} biases for {} filters", bias.size(), s.filters);
  return PARSIMONY_FOR_TYPE_OF(x, conv_as)(tape, s, x, weight, bias);
}

Tensor dense(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const int batch = x.shape().n, inputs = static_cast<int>(x.shape().image_size()),
            units = weight.shape().n;
  if (weight.shape().image_size() != inputs || bias.size() != units) {
    throw Error("dense: weights of {} and {} biases do not suit an input of {}",
                to_string(weight.shape()), bias.size(), to_string(x.shape()));
  }
  // Matmul is float32's. A convolution of one pixel is the same product.
  if (x.element() == Element::bf16)
    return conv_as<Bf16>(tape, {batch, 1, 1, inputs, units, 1}, x, weight, bias);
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

template <class T>
static Tensor pool_as(Tape& tape, const Tensor& x, const PoolShape& s) {
  Tensor y(tape.device(), {s.batch, s.out_height(), s.out_width(), s.channels}, x.element());
  const auto winners = std::make_shared<Buffer<std::uint8_t>>(tape.device(), s.winner_count());
  tape.run(PoolForwardOf<T>{s, x.values<T>(), y.values<T>(), winners->data()});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    tape.contribute<T>(x, [&](T* dx) {
      tape.run(PoolBackwardOf<T>{s, x.values<T>(), y.values<T>(), dy, winners->data(), dx,
                                 take_clustering(tape, x, dx)});
    });
  });
  return y;
}

Tensor pool(Tape& tape, const Tensor& x, PoolGeometry geometry) {
  return PARSIMONY_FOR_TYPE_OF(x, pool_as)(tape, x, pool_shape(x.shape(), geometry));
}

template <class T>
static Tensor activate_as(Tape& tape, const Tensor& x, Activation function) {
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(ActivateOf<T>{function, x.size(), x.values<T>(), y.values<T>()});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    tape.contribute<T>(x, [&](T* dx) {
      tape.run(ActivateBackwardOf<T>{function, x.size(), y.values<T>(), dy, dx});
    });
  });
  return y;
}

Tensor activate(Tape& tape, const Tensor& x, Activation function) {
  return PARSIMONY_FOR_TYPE_OF(x, activate_as)(tape, x, function);
}

template <class T>
static Tensor lrn_as(Tape& tape, const Tensor& x, bool relu) {
  const LrnShape s{
      .pixels = static_cast<int>(x.size() / x.shape().c), .channels = x.shape().c, .relu = relu};
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(LrnForwardOf<T>{s, x.values<T>(), y.values<T>()});
  tape.record<T>({x}, y, [=, &tape](const T* dy) {
    tape.contribute<T>(x, [&](T* dx) { tape.run(LrnBackwardOf<T>{s, x.values<T>(), dy, dx}); });
  });
  return y;
}

Tensor lrn(Tape& tape, const Tensor& x) { return PARSIMONY_FOR_TYPE_OF(x, lrn_as)(tape, x, false); }
Tensor relu_lrn(Tape& tape, const Tensor& x) {
  return PARSIMONY_FOR_TYPE_OF(x, lrn_as)(tape, x, true);
}

template <class T>
static Tensor dropout_as(Tape& tape, const Tensor& x, float probability, const DropoutKey& noise) {
  const auto mask = [=, &tape](const T* from, T* to) {
    tape.run(DropoutOf<T>{x.size(), probability, noise.random, noise.step,
                          noise.first_image * x.shape().image_size(), from, to});
  };
  Tensor y(tape.device(), x.shape(), x.element());
  mask(x.values<T>(), y.values<T>());
  tape.record<T>({x}, y,
                 [=, &tape](const T* dy) { tape.contribute<T>(x, [&](T* dx) { mask(dy, dx); }); });
  return y;
}

Tensor dropout(Tape& tape, const Tensor& x, float probability, const DropoutKey& noise) {
  if (!(probability >= 0 && probability < 1))
    throw Error("dropout: the probability is {}, not from 0 to below 1", probability);
  if (!tape.training() || probability == 0) return x;
  return PARSIMONY_FOR_TYPE_OF(x, dropout_as)(tape, x, probability, noise);
}

}  // namespace parsimony::ops
