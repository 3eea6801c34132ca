#include "kernels/trials/trial.h"

namespace parsimony {

Trial::~Trial() {
  for (void* array : arrays_) backend_.release(array);
}

void Trial::fill(float* to, Index count, Random random, float deviation, float mean) {
  std::vector<float> values(std::min(count, period));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = mean + deviation * static_cast<float>(std::sqrt(12) * (random.uniform(i) - 0.5));
  backend_.copy(period_values_, values.data(), values.size() * sizeof(float));
  const Index rest = count % period, whole = count - rest;
  if (whole > 0)
    run(Broadcast{{1, static_cast<int>(whole / period), period}, 1, period_values_, to});
  if (rest > 0) run(Scale{.count = rest, .x = period_values_, .y = to + whole});
}

float* Trial::input(Index count, float deviation, float mean) {
  float* const values = room<float>(count);
  fill(values, count, Random{1}.fork(arrays_.size()), deviation, mean);
  return values;
}

const int* Trial::labels(int count, int k) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = Random{2}.below(i, k);
  int* const on_device = room<int>(count);
  backend_.copy(on_device, values.data(), values.size() * sizeof(int));
  return on_device;
}

float* Trial::output(Index count, Write write) {
  return result(count, write == Write::overwrite ? Start::not_a_number : Start::seeded);
}

float* Trial::result(Index count, Start start) {
  return results_.emplace_back(Result{room<float>(count + guard_count), count, start}).values;
}

void Trial::reset() {
  for (const auto& [values, count, start] : results_) {
    run(Fill{guard_count, 0, values + count});
    start == Start::seeded ? fill(values, count, Random{3}, 1, 0)
                           : run(Fill{count, start == Start::zeros ? 0 : NAN, values});
  }
}

double Trial::error_against(const Trial& expected) {
  const auto error_of = [&](const float* actual, const float* right, Index count, bool exact) {
    run(Compare{count, actual, right, exact, period_values_});
    float error = 0;
    backend_.copy(&error, period_values_, sizeof error);
    return double{error};
  };
  double largest = 0;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const auto& [values, count, start] = results_[i];
    const float* const right = expected.results_.at(i).values;
    largest = std::max({largest, error_of(values, right, count, start == Start::zeros),
                        error_of(values + count, right + count, guard_count, true)});
  }
  return largest;
}

}  // namespace parsimony
