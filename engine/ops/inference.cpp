#include "engine/ops/inference.h"

#include "kernels/transformer/attention.h"
#include "kernels/transformer/linear.h"

namespace parsimony::ops {

Tensor fused_linear(Tape& tape, const Tensor& x, const LinearSteps& steps) {
  const int inputs = x.shape().c, outputs = steps.weight.shape().n;
  Shape shape = x.shape();
  shape.c = outputs;
  const auto values = [&](const Tensor& part, Index count) -> const float* {
    if (part && part.size() != count)
      throw Error("fused_linear: {} does not suit a layer from {} to {}", to_string(part.shape()),
                  to_string(x.shape()), to_string(shape));
    return part ? part.data() : nullptr;
  };
  if (!steps.bias || !steps.norm_weight != !steps.norm_bias)
    throw Error("fused_linear: it needs a bias, and so does its normalisation");
  if (steps.in_bytes && inputs > ByteLinear::most_inputs)
    throw Error("fused_linear: {} inputs are past the limit of {} for bytes", inputs,
                ByteLinear::most_inputs);
  Tensor y(tape.device(), shape);
  const FusedLinear op{.rows = static_cast<int>(x.size() / inputs),
                       .inputs = inputs,
                       .outputs = outputs,
                       .x = x.data(),
                       .norm_weight = values(steps.norm_weight, inputs),
                       .norm_bias = values(steps.norm_bias, inputs),
                       .epsilon = steps.epsilon,
                       .weight = values(steps.weight, Index{outputs} * inputs),
                       .bias = values(steps.bias, outputs),
                       .gelu = steps.gelu,
                       .by_tanh = steps.by_tanh,
                       .scale = values(steps.scale, outputs),
                       .residual = values(steps.residual, shape.size()),
                       .y = y.data()};
  steps.in_bytes ? tape.run(ByteLinear{op}) : tape.run(op);
  return y;
}

Tensor attend_once(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, int heads) {
  const auto [n, h, w, c] = k.shape();
  if (v.shape() != k.shape() || q.shape() != Shape{.n = n, .c = c} || heads < 1 || c % heads != 0 ||
      c / heads > AttentionShape::largest_head)
    throw Error("attend_once: {} cannot attend to {} and {} with {} heads", to_string(q.shape()),
                to_string(k.shape()), to_string(v.shape()), heads);
  Tensor y(tape.device(), q.shape());
  tape.run(AttendOnce{{n, h * w, heads, c / heads}, q.data(), k.data(), v.data(), y.data()});
  return y;
}

}  // namespace parsimony::ops
