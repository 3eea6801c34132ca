// An operation on seeded arrays, and the CPU's result for it. The arrays have the original's sizes,
// alignments and overlaps, so a kernel takes the same path. They lie in one block, which any device
// can be given a copy of:
//
//   Trial trial(operation, Precision::tf32);
//   copy(memory, trial.start().data(), trial.start().size());
//   run(trial.at(memory));
//   copy(results, memory, trial.result_bytes());
//   const bool right = trial.error_of(results) <= trial.tolerance(candidate);
#pragma once

#include <optional>
#include <span>

#include "kernels/any_operation.h"
#include "kernels/cpu/context.h"
#include "kernels/random.h"
#include "kernels/trials/array_block.h"

namespace parsimony {

class Trial {
 public:
  // The precision is that of the device's products of float32 tensors.
  Trial(const AnyOperation& like, Precision precision);

  std::span<const std::byte> start() const { return block_->bytes(); }
  // The arrays that are written come first, each with a guard after it.
  std::size_t result_bytes() const { return block_->written_bytes(); }
  AnyOperation at(void* memory) const;
  // The largest error of any result, over that result's largest value. It is infinite for a NaN, a
  // wrong integer, or a write past a result's end. The CPU's general kernel runs at the first call.
  double error_of(const std::byte* results);
  void compute_expected();
  double tolerance(const std::string& candidate) const;

  // The rest is for `make_up`, which may change the struct, then places it, and then sets what may
  // not be noise. Until then numbers have deviation 1, bytes are random, and `int`s are 0.
  void place(const Access& access);
  // Each takes one of the placed struct's arrays, and does nothing if that is null.
  template <class T, class Value>
  void set(const T* array, const Value& value_at) {
    T* const to = const_cast<T*>(array);
    context_.parallel_ranges(bytes_of(array) / sizeof(T), cpu::stream_grain, [&](cpu::Range range) {
      for (Index i = range.begin; i < range.end; ++i) to[i] = T(value_at(i));
    });
  }
  template <class T>
  void set_noise(const T* array, float deviation, float mean = 0) {
    set(array, [&, seed = next_seed()](Index i) { return mean + deviation * noise(seed, i); });
  }
  // From `least` up to, but without, `bound`.
  void set_labels(const int* labels, int bound, int least = 0) {
    set(labels, [&, seed = next_seed()](Index i) { return least + seed.below(i, bound - least); });
  }
  // A multiple of 1/64 with deviation 1, so that bfloat16 and TF32 hold it, and sums of a few
  // products are exact.
  static float noise(Random seed, Index i) {
    return static_cast<float>(seed.below(i, 223) - 111) / 64;
  }
  Random next_seed() { return Random{1}.fork(++seeds_); }
  cpu::Context& context() { return context_; }

  // For a kernel that feeds one product's result to the next.
  bool rounds_inside = false;
  double least_tolerance = 1e-4;
  // A result is judged in two parts, if the values from here on are of another size.
  const void* second_part = nullptr;
  // For an answer that is left on the host. It is read after each run.
  std::function<Index()> answer = [] { return 0; };

 private:
  Index bytes_of(const void* array) const;
  void fill(const Access::Bytes& array);
  double error_in(std::size_t begin, std::size_t end, Access::Type type, const std::byte* results);

  Precision precision_;
  bool in_bf16_ = false;
  cpu::Context context_{{}};
  std::optional<ArrayBlock> block_;
  std::vector<Access::Bytes> arrays_;  // in the block
  AnyOperation operation_{""};
  std::optional<ArrayBlock> expected_;
  Index expected_answer_ = 0;
  std::uint64_t seeds_ = 0;
};

// Defines a typed operation's two `make_up`s by one function template.
#define PARSIMONY_MAKE_UP(Op, function)                                  \
  void make_up(Trial& trial, Op##Of<float>& op) { function(trial, op); } \
  void make_up(Trial& trial, Op##Of<Bf16>& op) { function(trial, op); }

}  // namespace parsimony
