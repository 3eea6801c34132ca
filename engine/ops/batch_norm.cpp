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
  Normalization of{static_cast<int>(x.size() / channels),
                   channels,
                   x.data(),
                   p.weight.data(),
                   p.bias.data(),
                   p.running_mean.data(),
                   p.running_variance.data(),
                   nullptr,
                   world.size(),
                   ending.relu};
  const Tensor moments =
      tape.training() && !p.weight.frozen() ? moments_of_all(tape, of, world) : Tensor();
  if (moments) of.moments = moments.data();
  Tensor y(tape.device(), x.shape());
  tape.run(Normalize{of, residual ? residual.data() : nullptr, y.data()});

  p.weight.require_gradient();
  p.bias.require_gradient();
  tape.record(
      {x, residual, p.weight, p.bias}, y,
      [x, residual, p, y, of, moments, &tape, &world](const float* dy) {
        const float* const gate = residual && of.relu ? y.data() : nullptr;
        tape.contribute_or_discard(p.weight, [&](float* dweight) {
          tape.contribute_or_discard(p.bias, [&](float* dbias) {
            if (!p.weight.frozen() || !p.bias.frozen())
              tape.run(NormalizeSums{of, gate, dy, dweight, dbias});
            tape.contribute_or_null(x, [&](float* dx) {
              tape.contribute_or_null(residual, [&](float* dresidual) {
                if (dx || dresidual)
                  run_with_sums_of_all(tape, {of, gate, dy, dweight, dbias, dx, dresidual}, world);
              });
            });
          });
        });
      });
  return y;
}

}  // namespace parsimony::ops
