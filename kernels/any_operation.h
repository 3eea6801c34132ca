// An operation of any type, as a back end sees it: what it touches, and its code for each device.
#pragma once

#include <any>

#include "kernels/candidates.h"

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
  std::function<Offers(cpu::Context&)> cpu_offers = {};
  std::function<Offers(cuda::Context&)> cuda_offers = {};
  std::function<AnyOperation(Trial&)> trial = {};

  std::any original = {};
  // The struct that it was made from, or null if that is of another type.
  template <class Op>
  const Op* as() const {
    return std::any_cast<Op>(&original);
  }

  // From a struct that has access() and PARSIMONY_KERNELS.
  template <class Op>
  static AnyOperation of(const Op& op) {
    static constexpr Kernels<Op> kernels = kernels_of(static_cast<const Op*>(nullptr));
    AnyOperation any{.name = name_of(op),
                     .access = op.access(),
                     .cpu = [op](cpu::Context& context) { kernels.cpu(context, op); },
                     .cuda = [op](cuda::Context& context) { kernels.cuda(context, op); },
                     .reference = [op] { kernels.reference(op); },
                     .cpu_offers = offers_on<cpu::Context>(op),
                     .cuda_offers = offers_on<cuda::Context>(op),
                     .original = op};
    if constexpr (requires(Trial & trial) { on_trial(trial, op); })
      any.trial = [op](Trial& trial) { return of(on_trial(trial, op)); };
    return any;
  }
  static AnyOperation of(const AnyOperation& operation) { return operation; }
  PARSIMONY_KEPT(AnyOperation)

 private:
  template <class Context, class Op>
  static std::function<Offers(Context&)> offers_on(const Op& op) {
    if constexpr (requires(Context & context) { candidates(context, op); })
      return [op](Context& context) { return Offers::of(context, op); };
    return {};
  }
};

}  // namespace parsimony
