// An operation of any type, as a back end sees it: what it touches, and its code for each device.
#pragma once

#include <functional>

#include "kernels/common.h"

namespace parsimony {

// The functions are called again at each replay, or have their launches recorded, so they must
// hold their pointers by value and take whatever changes from device memory.
struct AnyOperation {
  const char* name;
  Access access = Access::everything();
  std::function<void(cpu::Context&)> cpu = {};
  std::function<void(cuda::Context&)> cuda = {};  // optional
  std::function<void()> reference = {};           // optional: `cpu` stands in

  // From a struct that has access() and PARSIMONY_KERNELS.
  template <class Op>
  static AnyOperation of(const Op& op) {
    static constexpr Kernels<Op> kernels = kernels_of(static_cast<const Op*>(nullptr));
    return {name_of(op), op.access(), [op](cpu::Context& context) { kernels.cpu(context, op); },
            [op](cuda::Context& context) { kernels.cuda(context, op); },
            [op] { kernels.reference(op); }};
  }
};

}  // namespace parsimony
