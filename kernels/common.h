// What every operation's header needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "kernels/access.h"
#include "kernels/bfloat16.h"

// A build without CUDA makes this an empty body, in kernels/absent/cuda.cpp.
#ifndef PARSIMONY_CUDA_BODY
#define PARSIMONY_CUDA_BODY ;
#endif

// An operation is a struct of shapes and device pointers. It has an access() and one kernel per
// back end. Its path(), if it has one, lists what decides a kernel's way through the code besides
// the sizes of its arrays.
#define PARSIMONY_KERNELS(Op) PARSIMONY_NAMED_KERNELS(Op, #Op)
// One on activations is a template, OpOf<T>, for both element types. Op is its float32 form.
// NOLINTBEGIN(bugprone-macro-parentheses): `Op` is a type's name
#define PARSIMONY_TYPED_KERNELS(Op) \
  using Op = Op##Of<float>;         \
  PARSIMONY_NAMED_KERNELS(Op, #Op) PARSIMONY_NAMED_KERNELS(Op##Of<Bf16>, #Op)
// NOLINTEND(bugprone-macro-parentheses)
#define PARSIMONY_NAMED_KERNELS(Op, name)                   \
  namespace reference {                                     \
  void run(const Op& op);                                   \
  }                                                         \
  namespace cpu {                                           \
  void run(Context& context, const Op& op);                 \
  }                                                         \
  namespace cuda {                                          \
  void run(Context&, const Op&) PARSIMONY_CUDA_BODY         \
  }                                                         \
  constexpr const char* name_of(const Op&) { return name; } \
  constexpr Kernels<Op> kernels_of(const Op*) { return {reference::run, cpu::run, cuda::run}; }

// An operation is tried on seeded arrays (kernels/trials/trial.h). One that needs more than noise
// in them, such as labels in range, says so with this and defines `make_up`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Op` is a type's name
#define PARSIMONY_TRIAL(Op) void make_up(Trial& trial, Op& op);
#define PARSIMONY_TYPED_TRIAL(Op) PARSIMONY_TRIAL(Op) PARSIMONY_TRIAL(Op##Of<Bf16>)
// NOLINTEND(bugprone-macro-parentheses)

// Defines a device's two `run`s as one function template.
#define PARSIMONY_RUN_TYPED(Op, kernel)                             \
  void run(Context& context, const Op& op) { kernel(context, op); } \
  void run(Context& context, const Op##Of<Bf16>& op) { kernel(context, op); }

namespace parsimony {

namespace cpu {
class Context;
}
namespace cuda {
class Context;
}

class Trial;

template <class Op>
struct Kernels {
  void (*reference)(const Op&);
  void (*cpu)(cpu::Context&, const Op&);
  void (*cuda)(cuda::Context&, const Op&);
};

using Index = std::int64_t;

// Kernels may count a float tensor's elements in 32 bits; the engine refuses larger tensors.
inline constexpr Index max_tensor_elements = (Index{1} << 31) - (Index{1} << 20);

// What a kernel does with the values that its output already holds.
enum class Write { overwrite, accumulate };

template <class T>
PARSIMONY_HD constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
PARSIMONY_HD constexpr T round_up(T a, T multiple) {
  return ceil_div(a, multiple) * multiple;
}

}  // namespace parsimony
