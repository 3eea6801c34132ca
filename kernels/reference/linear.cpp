#include "kernels/transformer/linear.h"

#include "kernels/transformer/tokens.h"

#include <span>

#include "kernels/reference/store.h"
#include "kernels/transformer/tokens.h"

namespace parsimony::reference {
namespace {

using Factor = std::vector<double>;

Factor unrounded(std::span<const float> values) { return {values.begin(), values.end()}; }

Factor row_in_bytes(std::span<const float> x) {
  const RowLevels levels = RowLevels::between(std::ranges::min(x), std::ranges::max(x));
  Factor rounded;
  for (const float value : x)
    rounded.push_back(levels.low +
                      double{levels.step} * std::nearbyint((value - levels.low) * levels.per_unit));
  return rounded;
}

Factor weights_in_bytes(std::span<const float> weights) {
  float largest = 0;
  for (std::size_t i = 0; i < weights.size(); ++i)
    largest = std::max(
        {largest, std::abs(weights[i]), i % 2 == 1 ? std::abs(weights[i - 1] + weights[i]) : 0});
  const float per_unit = weight_levels_per_unit(largest);
  Factor rounded;
  for (const float weight : weights)
    rounded.push_back(std::nearbyint(weight * per_unit) / double{per_unit});
  return rounded;
}

void linear_layer(const FusedLinear& op, Factor (*of_row)(std::span<const float>),
                  Factor (*of_weights)(std::span<const float>)) {
  std::vector<Factor> weights(op.outputs);
  for (Index j = 0; j < op.outputs; ++j)
    weights[j] = of_weights(std::span(op.weight + j * op.inputs, op.inputs));
  for (Index row = 0; row < op.rows; ++row) {
    std::vector<float> x(op.x + row * op.inputs, op.x + (row + 1) * op.inputs);
    if (float unused = 0; op.norm_weight)
      run(LayerNorm{1, op.inputs, op.epsilon, op.x + row * op.inputs, op.norm_weight, op.norm_bias,
                    x.data(), &unused, &unused});
    const Factor inputs = of_row(x);
    for (Index j = 0, at = row * op.outputs; j < op.outputs; ++j, ++at) {
      double y = op.bias[j];
      for (int i = 0; i < op.inputs; ++i) y += inputs[i] * weights[j][i];
      if (op.gelu) y *= op.by_tanh ? TanhGelu::below(y) : std::erfc(-y / std::sqrt(2)) / 2;
      store((op.residual ? op.residual[at] : 0) + (op.scale ? op.scale[j] : 1) * y, op.y[at]);
    }
  }
}

}  // namespace

void run(const FusedLinear& op) { linear_layer(op, unrounded, unrounded); }
void run(const ByteLinear& op) { linear_layer(op.layer, row_in_bytes, weights_in_bytes); }

}  // namespace parsimony::reference
