// The layers that need more than noise in a trial's arrays.
#include "kernels/batch_norm.h"
#include "kernels/lrn.h"
#include "kernels/pool.h"
#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"
#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

template <class T>
void make_up_unpooling(Trial& trial, PoolBackwardOf<T>& op) {
  if (op.pull) op.pull->scale = 0.5F;  // so that its gradient shows beside the pool's
  trial.place(op.access());
  if (op.pull) trial.set_labels(op.pull->labels, op.pull->k);
  cpu::run(trial.context(), PoolForwardOf<T>{op.shape, op.x, const_cast<T*>(op.y),
                                             const_cast<std::uint8_t*>(op.winners)});
}

// Only large inputs make the neighbours matter.
template <class Op>
void make_up_lrn(Trial& trial, Op& op) {
  trial.place(op.access());
  trial.set_noise(op.x, 64);
}

template <class Op>
void make_up_attention(Trial& trial, Op& op) {
  trial.rounds_inside = true;
  trial.place(op.access());
  if constexpr (requires { op.dy; }) {
    trial.set_noise(op.y, 0.125F);
    trial.set_noise(op.log_sums, 0.125F, 6);
  }
}

template <class T>
void make_up_moments(Trial& trial, ChannelMomentsOf<T>& op) {
  trial.place(op.access());
  trial.set_noise(op.x, 1, 1);
  trial.second_part = op.moments + op.channels;
}

// No value comes near the ReLU's threshold, where two right kernels could round it to either side.
template <class Op>
void make_up_normalization(Trial& trial, Op& op) {
  trial.place(op.access());
  const auto& of = op.of;
  const Random seed = trial.next_seed();
  trial.set(of.x, [&](Index i) {
    const float value = Trial::noise(seed, i);
    return value + std::copysign(0.5F, value);
  });
  trial.set_noise(of.weight, 0.25F, 1);
  trial.set_noise(of.bias, 0.05F);
  trial.set_noise(of.running_mean, 0.05F);
  trial.set_noise(of.running_variance, 0.25F, 1);
  const auto rows = static_cast<float>(of.rows);
  trial.set(of.moments, [&](Index i) {
    const Index kind = i % ChannelMoments::size(of.channels) / of.channels;
    const float noise = Trial::noise(seed.fork(0), i);
    return std::array{0.05F * noise, rows * (1 + 0.25F * noise), rows}[kind];
  });
  if constexpr (requires { op.dx; }) {
    trial.set_noise(op.dweight, rows / 4);
    trial.set_noise(op.dbias, rows / 4);
  }
}

}  // namespace

// Two right normalisations may put a value on either side of the step between two bytes.
void make_up(Trial& trial, ByteLinear& op) {
  if (op.layer.norm_weight) trial.least_tolerance = 5e-3;
  trial.place(op.access());
}

// Normalised rows are no longer numbers that TF32 holds.
void make_up(Trial& trial, FusedLinear& op) {
  trial.rounds_inside = op.norm_weight != nullptr;
  trial.place(op.access());
}

PARSIMONY_MAKE_UP(PoolBackward, make_up_unpooling)
PARSIMONY_MAKE_UP(LrnForward, make_up_lrn)
PARSIMONY_MAKE_UP(LrnBackward, make_up_lrn)
PARSIMONY_MAKE_UP(Attend, make_up_attention)
PARSIMONY_MAKE_UP(AttendBackward, make_up_attention)
PARSIMONY_MAKE_UP(ChannelMoments, make_up_moments)
PARSIMONY_MAKE_UP(Normalize, make_up_normalization)
PARSIMONY_MAKE_UP(NormalizeSums, make_up_normalization)
PARSIMONY_MAKE_UP(NormalizeBackward, make_up_normalization)

}  // namespace parsimony
