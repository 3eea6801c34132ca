// The regulariser, hard, soft and unrolled, against docs/method.md written out in double.
#include "tests/engine/training.h"

namespace parsimony {
namespace {

using Values = std::vector<double>;

class PlainRegulariser {
 public:
  PlainRegulariser(Rows rows, ClusterOptions options, const std::vector<float>& centers)
      : rows_(rows), options_(std::move(options)), first_centers_(centers.begin(), centers.end()) {}

  // The first call fixes what the method holds fixed, so that later calls can be differenced.
  double penalty(const Values& x) {
    if (centers.empty() || options_.unroll > 0) {
      centers = first_centers_;
      for (int step = 0; step < std::max(options_.unroll, 1); ++step) {
        assign(x, step);
        smooth(x);
      }
    }
    double sum = 0;
    for (int i = 0; i < rows_.count; ++i) {
      for (int k = 0; k < options_.k; ++k) sum += p_[i][k] * distance(x, i, k);
    }
    return sum / (2.0 * rows_.size());
  }

  Values centers;

 private:
  double distance(const Values& x, int row, int k) const {
    double sum = 0;
    for (int d = 0; d < rows_.dim; ++d)
      sum += std::pow(x[rows_.offset(row, d)] - centers[k * rows_.dim + d], 2);
    return sum;
  }

  void assign(const Values& x, int step) {
    p_.assign(rows_.count, Values(options_.k));
    double spread = 0;
    for (int i = 0; i < rows_.count; ++i) {
      for (int k = 0; k < options_.k; ++k) p_[i][k] = distance(x, i, k);
      spread += std::ranges::min(p_[i]) / rows_.count;
    }
    if (step == std::ssize(spreads_)) spreads_.push_back(spread);
    for (Values& row : p_) {
      const double least = std::ranges::min(row);
      double total = 0;
      for (double& value : row) {
        value = options_.temperature > 0
                    ? std::exp((least - value) / (options_.temperature * spreads_[step]))
                : value == least ? 1
                                 : 0;
        total += value;
      }
      for (double& value : row) value /= total;
    }
  }

  void smooth(const Values& x) {
    for (int k = 0; k < options_.k; ++k) {
      for (int d = 0; d < rows_.dim; ++d) {
        double weight = 0, sum = 0;
        for (int i = 0; i < rows_.count; ++i) {
          weight += p_[i][k];
          sum += p_[i][k] * x[rows_.offset(i, d)];
        }
        double& center = centers[k * rows_.dim + d];
        if (weight > 1e-6) center += options_.alpha * (sum / weight - center);
      }
    }
  }

  Rows rows_;
  ClusterOptions options_;
  Values first_centers_, spreads_;
  std::vector<Values> p_;
};

constexpr Shape shape{6, 2, 3, 4};
constexpr float lambda = 3;

struct Outcome {
  std::vector<float> penalty, centers, gradient;
};

std::vector<float> first_centers(const ClusterOptions& options) {
  return normal_values(Index{options.k} * rows_of(shape, options.mode).dim, 2);
}

Outcome regularize(const ClusterOptions& options) {
  Device device = test_device();
  Clusters clusters(device, rows_of(shape.with_batch(1), options.mode), shape.n, lambda, options);
  clusters.set_centers(first_centers(options));
  const Tensor y(device, shape, normal_values(shape.size(), 1));
  y.require_gradient();
  const Buffer<float> penalty(device, 1);
  Tape tape(device);
  tape.add(clusters.penalty(tape, y), clusters.lambda(), penalty.data());
  tape.backward();
  return {penalty.download(), clusters.centers().download(), y.download_gradient()};
}

}  // namespace

TEST_CASE("the regulariser's value, centres and gradient follow the definition", "[device]") {
  const ClusterOptions options{.mode = GENERATE(from_range(cluster_modes)),
                               .k = 3,
                               .alpha = 0.6F,
                               .temperature = GENERATE(0.0F, 0.5F),
                               .unroll = GENERATE(0, 1, 3)};
  CAPTURE(options.mode, options.temperature, options.unroll);
  const Outcome outcome = regularize(options);

  PlainRegulariser plain(rows_of(shape, options.mode), options, first_centers(options));
  const std::vector<float> y = normal_values(shape.size(), 1);
  Values x(y.begin(), y.end());
  CHECK(relative_error(outcome.penalty, std::vector{static_cast<float>(plain.penalty(x))}) < 1e-5);
  CHECK(relative_error(outcome.centers,
                       std::vector<float>(plain.centers.begin(), plain.centers.end())) < 1e-5);

  constexpr double nudge = 1e-6;
  std::vector<float> differences;
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = y[i] + nudge;
    const double above = plain.penalty(x);
    x[i] = y[i] - nudge;
    differences.push_back(static_cast<float>(lambda * (above - plain.penalty(x)) / (2 * nudge)));
    x[i] = y[i];
  }
  CHECK(relative_error(outcome.gradient, differences) < 1e-4);
}

TEST_CASE("soft assignments tend to hard ones as they cool", "[device]") {
  const ClusterMode mode = GENERATE(from_range(cluster_modes));
  const Outcome hard = regularize({.mode = mode, .k = 3});
  const auto gap = [&](float temperature) {
    return relative_error(regularize({.mode = mode, .k = 3, .temperature = temperature}).gradient,
                          hard.gradient);
  };
  CHECK(gap(1) > 0.1);
  CHECK(gap(1e-5F) < 1e-4);
  CHECK(gap(1e-37F) < 1e-4);
}

}  // namespace parsimony
