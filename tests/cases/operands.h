// Makes an operation's arrays on any device, with the same values each time, and compares what
// two devices made of them. The tests and the benchmarks both stand on this.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/device.h"

namespace parsimony {

std::vector<float> normal_values(Index count, std::uint64_t seed, float deviation = 1);
inline std::vector<float> shifted(std::vector<float> values, float by) {
  for (float& value : values) value += by;
  return values;
}

// The largest difference over the largest expected magnitude. Infinite if a value is not finite or
// the sizes differ.
double relative_error(std::span<const float> actual, std::span<const float> expected);

class Operands {
 public:
  // With a `shift`, every array starts that many elements past an aligned address.
  explicit Operands(Device& device, int shift = 0) : Operands(device, device, shift) {}
  // For an oracle, whose activations have the type that `like` gives them.
  Operands(Device& device, const Device& like, int shift = 0)
      : device_(device), in_bf16_(like.backend().precision() == Precision::bf16), shift_(shift) {}

  Device& device() const { return device_; }
  bool in_bf16() const { return in_bf16_; }
  Index shift() const { return shift_; }
  std::vector<float> random(Index count, float deviation = 1) {
    return normal_values(count, ++draws_, deviation);
  }

  template <class T>
  T* input(const std::vector<T>& values) {
    const Buffer<T>& buffer = *std::static_pointer_cast<Buffer<T>>(
        buffers_.emplace_back(std::make_shared<Buffer<T>>(device_, shift_ + std::ssize(values))));
    buffer.upload(values, shift_);
    arrays_.push_back(std::as_writable_bytes(std::span(buffer.data() + shift_, values.size())));
    return buffer.data() + shift_;
  }
  template <class T>
  T* input_as(const std::vector<float>& values) {
    return input(std::vector<T>(values.begin(), values.end()));
  }
  template <class T = float>
  T* normal(Index count, float deviation = 1) {
    return input_as<T>(random(count, deviation));
  }

  // An array that the operation changes. Guard values follow it.
  template <class T>
  T* state(const std::string& name, std::vector<T> values) {
    values.insert(values.end(), guard_count, T(guard));
    T* const data = input(values);
    results_[name] = {std::is_integral_v<T>, is_bf16<T> ? Bf16::spacing : 0,
                      [this, data, count = values.size()] {
                        std::vector<T> now(count);
                        device_.backend().copy(now.data(), data, count * sizeof(T));
                        return std::vector<float>(now.begin(), now.end());
                      }};
    return data;
  }
  // An array that the operation overwrites: NaN, or 99, until then.
  template <class T = float>
  T* output(const std::string& name, Index count) {
    return state(name, std::vector<T>(count, T(std::is_integral_v<T> ? 99 : NAN)));
  }
  template <class T = float>
  T* output(const std::string& name, Index count, Write write) {
    if (write == Write::overwrite) return output<T>(name, count);
    const std::vector<float> values = random(count);
    return state(name, std::vector<T>(values.begin(), values.end()));
  }
  // Where a draw leaves its answer, on the host.
  SeedCandidate* winner() {
    const auto drawn = std::make_shared<SeedCandidate>();
    results_["winner"] = {true, 0, [drawn] {
                            std::vector<float> values(1 + guard_count, guard);
                            values[0] = static_cast<float>(drawn->row);
                            return values;
                          }};
    return drawn.get();
  }

  // All of them, in device memory.
  const std::vector<std::span<std::byte>>& arrays() const { return arrays_; }
  // Throws if a guard has changed.
  std::vector<float> result(const std::string& name) const;
  // Empty, or which result is further than `tolerance` from the expected one. Integers must match.
  // Two sums that are that near may round to neighbouring bfloat16 values, so those get one more
  // step.
  std::string difference_from(const Operands& expected, double tolerance) const;

 private:
  static constexpr int guard_count = 16, guard = 123;
  struct Result {
    bool exact;
    double spacing;
    std::function<std::vector<float>()> download;
  };

  Device& device_;
  bool in_bf16_;
  int shift_;
  std::uint64_t draws_ = 0;
  std::vector<std::shared_ptr<void>> buffers_;
  std::vector<std::span<std::byte>> arrays_;
  std::map<std::string, Result> results_;
};

// Makes an operation and its arrays.
class Case {
 public:
  template <std::invocable<Operands&> Make>
  requires(!std::is_same_v<Make, Case>) Case(Make make)
      : make_([make](Operands& operands) { return AnyOperation::of(make(operands)); }) {}

  // make(operands, T{}) for an operation on either type of activations.
  template <std::invocable<Operands&, Bf16> Make>
  Case(Make make)
      : make_([make](Operands& o) {
          return o.in_bf16() ? AnyOperation::of(make(o, Bf16{})) : AnyOperation::of(make(o, 0.0F));
        }),
        typed_(true) {}

  bool is_typed() const { return typed_; }
  AnyOperation operator()(Operands& operands) const { return make_(operands); }
  template <class Op>
  Op as(Operands& operands) const {
    return *make_(operands).as<Op>();
  }

 private:
  std::function<AnyOperation(Operands&)> make_;
  bool typed_ = false;
};

// Makes the device run that candidate for operations like this one, until the end of the scope.
class Forcing {
 public:
  Forcing(Device& device, const AnyOperation& operation, const std::string& candidate);
  Forcing(const Forcing&) = delete;
  Forcing& operator=(const Forcing&) = delete;
  ~Forcing() { chooser_.plan(candidates_.operation, candidates_.shape, ""); }

 private:
  Chooser& chooser_;
  CandidateList candidates_;
};

// Those that apply. The general one is the last.
std::vector<std::string> candidates_of(const Device& device, const AnyOperation& operation);
std::string chosen_for(const Device& device, const AnyOperation& operation);

// What results are allowed to differ by, relative to the largest.
inline double tolerance_of(Precision precision) {
  return precision == Precision::fp32 ? 3e-5 : 2e-3;
}

// bfloat16 factors are exact in a float32 product, so only the libraries need more than fp32's
// tolerance: they round a weight's gradient, or a sum before they add to it.
inline double tolerance_in_bf16(const std::string& candidate) {
  return is_from_library(candidate) ? Bf16::spacing : tolerance_of(Precision::fp32);
}

}  // namespace parsimony
