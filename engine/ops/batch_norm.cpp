#include "engine/ops/batch_norm.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/layers.h"

namespace parsimony::ops {
namespace {

// Each process fills its own part, so a sum hands everyone all the parts.
Tensor moments_of_all(Tape& tape, const Normalization& of, Communicator& world) {
  const int size = ChannelMoments::size(of.channels);
  Tensor moments(tape.device(), {.n = world.size(), .c = size});
  if (world.size() > 1) tape.run(Fill{moments.size(), 0, moments.data()});
  tape.run(ChannelMoments{of.rows, of.channels, of.x, moments.data() + Index{world.rank()} * size});
  world.sum(tape.device(), moments.data(), moments.size());
  return moments;
}

// The parameters' own gradients stay this process's, since the optimiser sums those.
void run_with_sums_of_all(Tape& tape, NormalizeBackward backward, Communicator& world) {
  if (world.size() == 1 || !backward.of.moments) return tape.run(backward);
  const Index channels = backward.of.channels;
  const Buffer<float> sums(tape.device(), 2 * channels);
  tape.run(Scale{channels, 1, std::exchange(backward.dweight, sums.data()), sums.data()});
  tape.run(Scale{channels, 1, std::exchange(backward.dbias, sums.data() + channels),
                 sums.data() + channels});
  world.sum(tape.device(), sums.data(), sums.size());
  tape.run(backward);
}

// `gate` is the output, if the ReLU's mask cannot be found from x alone.
void differentiate(Tape& tape, const Tensor& x, const Tensor& residual,
                   const BatchNormParameters& p, const Normalization& of, const float* gate,
                   const float* dy, Communicator& world) {
  Device& device = tape.device();
  const GradientPart weight(p.weight, device), bias(p.bias, device), dx(x, device),
      dresidual(residual, device);
  const Buffer<float> unused(device, weight.data() && bias.data() ? 0 : 2 * of.channels);
  float *const dweight = weight.data() ? weight.data() : unused.data(), *const dbias =
                                                                            bias.data()
                                                                                ? bias.data()
                                                                                : unused.data() +
                                                                                      of.channels;
  if (weight.data() || bias.data()) tape.run(NormalizeSums{of, gate, dy, dweight, dbias});
  if (dx.data() || dresidual.data())
    run_with_sums_of_all(tape, {of, gate, dy, dweight, dbias, dx.data(), dresidual.data()}, world);
  for (const GradientPart* part : {&dresidual, &dx, &bias, &weight}) part->add();
}

}  // namespace

Tensor batch_norm(Tape& tape, const Tensor& x, const BatchNormParameters& p,
                  const BatchNormEnding& ending, Communicator& world) {
  const int channels = x.shape().c;
  for (const Tensor& part : {p.weight, p.bias, p.running_mean, p.running_variance}) {
    if (part.size() != channels)
      throw Error("batch_norm: {} values for {} channels", part.size(), channels);
  }
  const Tensor& residual = ending.residual;
  if (residual && residual.shape() != x.shape())
    throw Error("add: {} is not like {}", to_string(residual.shape()), to_string(x.shape()));
  // One kernel cannot both start x's gradient and add to it.
  if (residual && residual.data() == x.data()) {
    const Tensor y = add(tape, batch_norm(tape, x, p, {}, world), residual);
    return ending.relu ? activate(tape, y, Activation::relu) : y;
  }
  Normalization of{.rows = static_cast<int>(x.size() / channels),
                   .channels = channels,
                   .x = x.data(),
                   .weight = p.weight.data(),
                   .bias = p.bias.data(),
                   .running_mean = p.running_mean.data(),
                   .running_variance = p.running_variance.data(),
                   .moments = nullptr,
                   .parts = world.size(),
                   .relu = ending.relu};
  const Tensor moments =
      tape.training() && !p.weight.frozen() ? moments_of_all(tape, of, world) : Tensor();
  if (moments) of.moments = moments.data();
  Tensor y(tape.device(), x.shape());
  tape.run(Normalize{of, residual ? residual.data() : nullptr, y.data()});

  p.weight.require_gradient();
  p.bias.require_gradient();
  tape.record({x, residual, p.weight, p.bias}, y,
              [=, kept = moments, &tape, &world](const float* dy) {
                differentiate(tape, x, residual, p, of, residual && of.relu ? y.data() : nullptr,
                              dy, world);
              });
  return y;
}

}  // namespace parsimony::ops
