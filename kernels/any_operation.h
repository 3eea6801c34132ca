// An operation of any type, as a back end sees it: what it touches, and its code for each device.
#pragma once

#include <any>

#include "kernels/candidates.h"
#include "kernels/reflection.h"

namespace parsimony {

// The functions are called again at each replay, or have their launches recorded, so they must
// hold their pointers by value and take whatever changes from device memory.
struct AnyOperation {
  const char* name;
  Access access = Access::everything();
  std::function<void(cpu::Context&)> cpu = {};
  std::function<void(cuda::Context&)> cuda = {};  // optional
  std::function<void()> reference = {};           // optional: `cpu` stands in

  // Only for an operation with candidates.
  std::function<CandidateList(cpu::Context&)> cpu_candidates = {};
  std::function<CandidateList(cuda::Context&)> cuda_candidates = {};

  // Only for one that was made from a struct.
  std::any original = {};
  const Reflection* reflection = nullptr;
  // The struct that it was made from, or null if that is of another type.
  template <class Op>
  const Op* as() const {
    return std::any_cast<Op>(&original);
  }

  // From a struct that has access() and PARSIMONY_KERNELS.
  template <class Op>
  [[gnu::noinline]] static AnyOperation of(const Op& op) {
    static constexpr Kernels<Op> kernels = kernels_of(static_cast<const Op*>(nullptr));
    return {.name = name_of(op),
            .access = op.access(),
            .cpu = [op](cpu::Context& context) { kernels.cpu(context, op); },
            .cuda = [op](cuda::Context& context) { kernels.cuda(context, op); },
            .reference = [op] { kernels.reference(op); },
            .cpu_candidates = candidates_on<cpu::Context>(op),
            .cuda_candidates = candidates_on<cuda::Context>(op),
            .original = op,
            .reflection = reflection_of<Op>};
  }
  static AnyOperation of(const AnyOperation& operation) { return operation; }

 private:
  template <class Op>
  static const Reflection* const reflection_of;

  template <class Context, class Op>
  static std::function<CandidateList(Context&)> candidates_on(const Op& op) {
    if constexpr (requires(Context & context) { candidates(context, op); })
      return [op](Context& context) { return CandidateList::of(context, op); };
    return {};
  }
};

// Being a static, this lists every type before `main`, so also in a process that never runs one.
template <class Op>
const Reflection* const AnyOperation::reflection_of =
    Reflection::listed(Reflect<Op, AnyOperation>::table());

}  // namespace parsimony
