#include <bit>
#include <numeric>

#include "kernels/kmeans/codes.h"
#include "kernels/kmeans/sums.h"

namespace parsimony::reference {

void run(const Encode& op) {
  const auto squares = [](const std::vector<float>& values) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0F);
  };
  for (Index i = 0; i < op.count; ++i) {
    std::vector<float> centred(op.dim), along(op.width), errors(op.width);
    for (Index d = 0; d < op.dim; ++d) centred[d] = op.x[i * op.dim + d] - op.origin[d];
    float largest = 0;
    for (int j = 0; j < op.width; ++j) {
      double sum = op.axes || j >= op.dim ? 0 : centred[j];
      for (Index d = 0; op.axes && d < op.dim; ++d)
        sum += double{centred[d]} * op.axes[d * op.width + j];
      along[j] = static_cast<float>(sum);
      largest = std::max(largest, std::abs(along[j]));
    }
    const float steps = op.steps_per_unit(largest), scale = 1 / steps;
    for (int j = 0; j < op.width; ++j) {
      const float level = std::isfinite(along[j]) ? std::nearbyint(along[j] * steps) : 0;
      op.bytes[i * op.width + j] = static_cast<std::uint8_t>(zero_byte + level);
      errors[j] = along[j] - scale * level;
    }
    op.lengths_from(scale, squares(centred), squares(along), squares(errors)).store(op.lengths, i);
  }
}

void run(const AssignByCodes& op) { run(op.assign); }

void run(const MagnitudeRange& op) {
  op.bits[0] = 0, op.bits[1] = INT32_MAX;
  for (Index i = 0; i < op.count; ++i) {
    const int magnitude = std::bit_cast<int>(op.x[i]) & INT32_MAX;
    op.bits[0] = std::max(op.bits[0], magnitude);
    if (magnitude > 0) op.bits[1] = std::min(op.bits[1], magnitude);
  }
}

void run(const MoveRows& op) {
  for (Index i = 0; i < Index{op.k} * op.dim; ++i) op.move_column(i / op.dim, i % op.dim);
}

void run(const MeansOfSums& op) {
  for (Index i = 0; i < Index{op.k} * op.dim; ++i) op.mean_of_column(i / op.dim, i % op.dim);
}

void run(const CenterDistances& op) {
  for (Index i = 0; i < op.count; ++i) {
    op.distances[i] = 0;
    for (Index d = 0; d < op.dim; ++d) {
      const double difference =
          double{op.x[i * op.dim + d]} - op.centers[Index{op.labels[i]} * op.dim + d];
      op.distances[i] += difference * difference;
    }
  }
}

}  // namespace parsimony::reference
