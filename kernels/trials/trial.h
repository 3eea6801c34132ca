// Seeded arrays to try an operation's candidates on. Large ones are made and compared where they
// lie, since a copy to the host would take far longer than the operation.
#pragma once

#include <variant>

#include "kernels/backend.h"

namespace parsimony {

// Two trials that are asked for the same arrays hold the same values.
class Trial {
 public:
  explicit Trial(Backend& backend) : backend_(backend) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  // Uniform values with that deviation.
  template <class T = float>
  T* input(Index count, float deviation = 1, float mean = 0) {
    T* const values = room<T>(count);
    fill(values, count, Random{1}.fork(arrays_.size()), deviation, mean);
    return values;
  }
  // Labels from 0 to k - 1.
  const int* labels(int count, int k);
  // Uninitialised.
  template <class T>
  T* room(Index count) {
    return static_cast<T*>(arrays_.emplace_back(backend_.allocate(count * sizeof(T) + 1)));
  }
  // To work out inputs from one another.
  template <class Op>
  void run(const Op& op) {
    backend_.submit(AnyOperation::of(op));
  }

  // Results. An output that is overwritten starts as NaN, and integers start as zeros.
  template <class T = float>
  T* output(Index count, Write write = Write::overwrite) {
    return result<T>(count, write == Write::overwrite ? Start::not_a_number : Start::seeded);
  }
  template <class T>
  T* integers(Index count) {
    return reinterpret_cast<T*>(result<float>(ceil_div<Index>(count * sizeof(T), 4), Start::zeros));
  }

  // Puts the results back as they were before any run.
  void reset();
  // The largest error of any result, over that result's largest value. It is infinite for a NaN, a
  // wrong integer, or a write past a result's end.
  double error_against(Trial& expected);

 private:
  enum class Start { not_a_number, seeded, zeros };
  struct Result {
    std::variant<float*, Bf16*> values;
    Index count;
    Start start;
    float* widened = nullptr;
  };
  static constexpr Index guard_count = 64;

  template <class T>
  T* result(Index count, Start start) {
    T* const values = room<T>(count + guard_count);
    results_.push_back({values, count, start});
    return values;
  }
  template <class T>
  void fill(T* to, Index count, Random random, float deviation, float mean);
  // With its guard.
  const float* as_floats(Result& result);

  Backend& backend_;
  std::vector<void*> arrays_;
  std::vector<Result> results_;
  static constexpr Index period = 65521;  // a prime, so that no wrong index is likely to hide
  float* period_values_ = room<float>(period);
};

}  // namespace parsimony
