#include "kernels/trials/trial.h"

namespace parsimony {

Trial::~Trial() {
  for (void* array : arrays_) backend_.release(array);
}

template <class T>
void Trial::fill(T* to, Index count, Random random, float deviation, float mean) {
  std::vector<T> values(std::min(count, period));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = T(mean + deviation * static_cast<float>(std::sqrt(12) * (random.uniform(i) - 0.5)));
  T* const from = reinterpret_cast<T*>(period_values_);
  backend_.copy(from, values.data(), values.size() * sizeof(T));
  const Index rest = count % period, whole = count - rest;
  if (whole > 0) run(BroadcastOf<T>{{1, static_cast<int>(whole / period), period}, 1, from, to});
  if (rest > 0) run(ScaleOf<T>{.count = rest, .x = from, .y = to + whole});
}
template void Trial::fill(float*, Index, Random, float, float);
template void Trial::fill(Bf16*, Index, Random, float, float);

const int* Trial::labels(int count, int k) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = Random{2}.below(i, k);
  int* const on_device = room<int>(count);
  backend_.copy(on_device, values.data(), values.size() * sizeof(int));
  return on_device;
}

void Trial::reset() {
  for (const Result& result : results_) {
    const auto restart = [&](auto* values) {
      fill(values, result.count, Random{3}, result.start == Start::seeded ? 1 : 0,
           result.start == Start::not_a_number ? NAN : 0);
      fill(values + result.count, guard_count, Random{3}, 0, 0);
    };
    std::visit(restart, result.values);
  }
}

const float* Trial::as_floats(Result& result) {
  if (float* const* values = std::get_if<float*>(&result.values)) return *values;
  const Index count = result.count + guard_count;
  if (!result.widened) result.widened = room<float>(count);
  run(Widen{.count = count, .x = std::get<Bf16*>(result.values), .y = result.widened});
  return result.widened;
}

double Trial::error_against(Trial& expected) {
  const auto error_of = [&](const float* actual, const float* right, Index count, bool exact) {
    run(Compare{count, actual, right, exact, period_values_});
    float error = 0;
    backend_.copy(&error, period_values_, sizeof error);
    return double{error};
  };
  double largest = 0;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const Index count = results_[i].count;
    const float* const values = as_floats(results_[i]);
    const float* const right = expected.as_floats(expected.results_.at(i));
    largest = std::max({largest, error_of(values, right, count, results_[i].start == Start::zeros),
                        error_of(values + count, right + count, guard_count, true)});
  }
  return largest;
}

}  // namespace parsimony
