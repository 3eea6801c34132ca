#include "tests/cases/operands.h"

#include <algorithm>
#include <cmath>

#include "engine/error.h"

namespace parsimony {

std::vector<float> normal_values(Index count, std::uint64_t seed, float deviation) {
  // Four uniform values add up to nearly a normal one, far sooner than a logarithm and a cosine.
  const Random random = Random{seed}.fork(0);
  std::vector<float> values(count);
#pragma omp parallel for if (count > 1 << 20)
  for (Index i = 0; i < count; ++i) {
    const std::uint64_t bits = random.bits(i);
    const auto sum = static_cast<float>((bits & 0xFFFF) + (bits >> 16 & 0xFFFF) +
                                        (bits >> 32 & 0xFFFF) + (bits >> 48));
    values[i] = deviation * std::sqrt(3.0F) * (sum / 0xFFFF - 2);
  }
  return values;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0, largest = 1e-30;
#pragma omp parallel for reduction(max : error, largest) if (actual.size() > 1 << 20)
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double difference = std::abs(double{actual[i]} - expected[i]);
    error = std::isfinite(difference) ? std::max(error, difference) : INFINITY;
    largest = std::max<double>(largest, std::abs(expected[i]));
  }
  return std::isfinite(error) ? error / largest : INFINITY;
}

Forcing::Forcing(Device& device, const AnyOperation& operation, const std::string& candidate)
    : chooser_(device.backend().chooser()),
      candidates_(device.backend().list_candidates(operation)) {
  device.backend().check_candidate(operation, candidate);
  if (const std::size_t i = candidates_.position_of(candidate); i < candidates_.list.size()) {
    if (const std::string why = chooser_.why_dropped(candidates_, i); !why.empty())
      throw Error("{}", why);
  }
  chooser_.plan(candidates_.operation, candidates_.shape, candidate);
  if (chooser_.chosen(candidates_) != candidate)
    throw Error("{} does not apply to {} {}", candidate, candidates_.operation, candidates_.shape);
}

std::vector<std::string> candidates_of(const Device& device, const AnyOperation& operation) {
  return device.backend().chooser().applicable(device.backend().list_candidates(operation));
}

std::string chosen_for(const Device& device, const AnyOperation& operation) {
  return device.backend().chooser().chosen(device.backend().list_candidates(operation));
}

std::vector<float> Operands::result(const std::string& name) const {
  std::vector<float> values = results_.at(name).download();
  if (std::count(values.end() - guard_count, values.end(), guard) != guard_count)
    throw Error("{} was written past its end", name);
  values.resize(values.size() - guard_count);
  return values;
}

std::string Operands::difference_from(const Operands& expected, double tolerance) const {
  if (results_.empty()) return "there is nothing to compare";
  for (const auto& [name, how] : results_) {
    const double error = relative_error(result(name), expected.result(name));
    if (error > (how.exact ? 0 : tolerance + how.spacing))
      return fmt::format("{} is off by {:.2g}", name, error);
  }
  return "";
}

}  // namespace parsimony
