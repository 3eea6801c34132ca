#include "models/fitted/beliefs.h"

#include <cmath>

#include "models/fitted/whitening.h"

namespace parsimony {

// Of one row, where an image that is like no other has a variance of 1.
constexpr float noise_of_a_row = 0.05F;

Beliefs::Beliefs(Device& device, const Points& points, int columns)
    : covariance_(products_of(device, points, points)),
      means_(Points::zeros(points.count(), columns)),
      is_taken_(points.count()) {
  for (float& value : covariance_.values) value = std::exp(value - 1);
}

int Beliefs::most_telling(std::span<const float> weights) const {
  const int count = covariance_.dim;
  std::pair<float, int> best{-1, -1};
  for (int image = 0; image < count; ++image) {
    if (is_taken_[image]) continue;
    const float* const shared = covariance_[image].data();
    float gain = 0;
#pragma omp simd reduction(+ : gain)
    for (int other = 0; other < count; ++other)
      gain += weights[other] * shared[other] * shared[other];
    best = std::max(best, {gain / (variance(image) + noise_of_a_row), image});
  }
  return best.second;
}

void Beliefs::take(int image) {
  const std::vector<float> shared(covariance_[image].begin(), covariance_[image].end());
  std::vector<float> shares = shared;
  for (int other = 0; other < covariance_.dim; ++other) {
    shares[other] /= shared[image] + noise_of_a_row;
    covariance_.add_to(other, shared, -shares[other]);
  }
  is_taken_[image] = true;
  awaited_.push_back({image, std::move(shares)});
}

void Beliefs::learn(std::span<const float> row) {
  const Awaited& next = awaited_.front();
  std::vector<float> surprise(row.size());
  std::ranges::transform(row, means_[next.image], surprise.begin(), std::minus{});
  for (int other = 0; other < means_.count(); ++other)
    means_.add_to(other, surprise, next.shares[other]);
  awaited_.pop_front();
}

}  // namespace parsimony
