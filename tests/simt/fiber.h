// A stack that can be left and re-entered. It is built on Boost.Context's bare switch because the
// packaged boost::context::fiber does not tell AddressSanitizer about it.
#pragma once

#include <sanitizer/common_interface_defs.h>

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

// Null in a build without the sanitizer.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

namespace simt {

class Fiber {
 public:
  // `body` must never return.
  explicit Fiber(void (*body)())
      : body_(body),
        stack_(allocator().allocate()),
        other_(boost::context::detail::make_fcontext(stack_.sp, stack_.size, start)) {}
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() { allocator().deallocate(stack_); }

  void resume() { jump({static_cast<char*>(stack_.sp) - stack_.size, stack_.size}, nullptr); }
  // From inside: back to whoever resumed it.
  void suspend() { jump(caller_, &caller_); }

 private:
  struct Stack {
    const void* bottom;
    std::size_t size;
  };

  static boost::context::protected_fixedsize_stack allocator() { return {std::size_t{256} << 10}; }

  static void start(boost::context::detail::transfer_t from) {
    auto& fiber = *static_cast<Fiber*>(from.data);
    arrive(nullptr, &fiber.caller_);
    fiber.other_ = from.fctx;
    fiber.body_();
  }
  void jump(Stack to, Stack* returned_from) {
    void* saved = nullptr;
    if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&saved, to.bottom, to.size);
    other_ = boost::context::detail::jump_fcontext(other_, this).fctx;
    arrive(saved, returned_from);
  }
  static void arrive(void* saved, Stack* from) {
    if (__sanitizer_finish_switch_fiber)
      __sanitizer_finish_switch_fiber(saved, from ? &from->bottom : nullptr,
                                      from ? &from->size : nullptr);
  }

  void (*body_)();
  boost::context::stack_context stack_;
  boost::context::detail::fcontext_t other_;  // whichever side is not running
  Stack caller_{};
};

}  // namespace simt
