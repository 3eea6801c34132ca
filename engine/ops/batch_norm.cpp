#include "engine/ops/batch_norm.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/layers.h"

namespace parsimony::ops {
namespace {

// Each process fills its own part, so a sum hands everyone all the parts.
template <class T>
Tensor moments_of_all(Tape& tape, const NormalizationOf<T>& of, Communicator& world) {
  const int size = ChannelMoments::size(of.channels);
  Tensor moments(tape.device(), {.n = world.size(), .c = size});
  if (world.size() > 1) tape.run(Fill{moments.size(), 0, moments.data()});
  tape.run(
      ChannelMomentsOf<T>{of.rows, of.channels, of.x, moments.data() + Index{world.rank()} * size});
  world.sum(tape.device(), moments.data(), moments.size());
  return moments;
}

// The parameters' own gradients stay this process's, since the optimiser sums those.
template <class T>
void run_with_sums_of_all(Tape& tape, NormalizeBackwardOf<T> backward, Communicator& world) {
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
template <class T>
void differentiate(Tape& tape, const Tensor& x, const Tensor& residual,
                   const BatchNormParameters& p, const NormalizationOf<T>& of, const T* gate,
                   const T* dy, Communicator& world) {
  Device& device = tape.device();
  const GradientPart weight(p.weight, device), bias(p.bias, device);
  const GradientPartOf<T> dx(x, device), dresidual(residual, device);
  const Buffer<float> unused(device, weight.data() && bias.data() ? 0 : 2 * of.channels);
  float* const dweight = weight.data() ? weight.data() : unused.data();
  float* const dbias = bias.data() ? bias.data() : unused.data() + of.channels;
  if (weight.data() || bias.data()) tape.run(NormalizeSumsOf<T>{of, gate, dy, dweight, dbias});
  if (dx.data() || dresidual.data())
    run_with_sums_of_all<T>(tape, {of, gate, dy, dweight, dbias, dx.data(), dresidual.data()},
                            world);
  for (const auto* part : {&dresidual, &dx}) part->add();
  for (const auto* part : {&bias, &weight}) part->add();
}

template <class T>
Tensor normalize_as(Tape& tape, const Tensor& x, const BatchNormParameters& p,
                    const BatchNormEnding& ending, Communicator& world) {
  const Tensor& residual = ending.residual;
  const int channels = x.shape().c;
  NormalizationOf<T> of{.rows = static_cast<int>(x.size() / channels),
                        .channels = channels,
                        .x = x.values<T>(),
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
  Tensor y(tape.device(), x.shape(), x.element());
  tape.run(NormalizeOf<T>{of, residual ? residual.values<T>() : nullptr, y.values<T>()});

  p.weight.require_gradient();
  p.bias.require_gradient();
  tape.record<T>({x, residual, p.weight, p.bias}, y,
                 [=, kept = moments, &tape, &world](const T* dy) {
                   differentiate<T>(tape, x, residual, p, of,
                                    residual && of.relu ? y.values<T>() : nullptr, dy, world);
                 });
  return y;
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
  if (residual && residual.shares_values_with(x)) {
    const Tensor y = add(tape, batch_norm(tape, x, p, {}, world), residual);
    return ending.relu ? activate(tape, y, Activation::relu) : y;
  }
  return PARSIMONY_FOR_TYPE_OF(x, normalize_as)(
      tape, x, p, {residual ? cast(tape, residual, x.element()) : residual, ending.relu}, world);
}

}  // namespace parsimony::ops
