// What can be done with an operation's struct without knowing its type: move it onto other arrays,
// say which way it takes through a kernel, and send it to another process of the same program.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <typeinfo>

#include "kernels/common.h"

namespace parsimony {

struct AnyOperation;

// The new address of an array.
using Relocation = std::function<void*(std::uintptr_t address)>;

// Rewrites the pointers that `access` names, which are members of the struct that it came from.
void relocate(const Access& access, const Relocation& relocation);
// The same onto a trial's seeded arrays.
void place(Trial& trial, const Access& access);

struct Reflection {
  const char* type;
  // False if its access() names anything but its members.
  bool (*is_movable)(const AnyOperation&);
  AnyOperation (*moved)(const AnyOperation&, const Relocation&);
  AnyOperation (*on_trial)(const AnyOperation&, Trial&);
  std::string (*path)(const AnyOperation&);
  // Empty for a struct that is more than its bytes, and has no plain() form.
  std::string (*to_bytes)(const AnyOperation&);
  AnyOperation (*from_bytes)(const std::string&);

  static const Reflection* listed(const Reflection& reflection);
  // Null if this program has no such type.
  static const Reflection* find(const std::string& type);
};

// Its functions are marked cold, since optimising them for every type would slow the build.
template <class Op, class Any>
class Reflect {
 public:
  static Reflection table() {
    return {typeid(Op).name(), is_movable, moved, on_trial, path, to_bytes, from_bytes};
  }

 private:
  static const Op& op_of(const Any& any) { return *any.template as<Op>(); }

  [[gnu::cold]] static bool is_movable(const Any& any) {
    const Op& op = op_of(any);
    const Access access = op.access();
    return std::ranges::all_of(access.bytes(), [&](const Access::Bytes& array) {
      return array.pointer >= &op && array.pointer < &op + 1;
    });
  }
  [[gnu::cold]] static Any moved(const Any& any, const Relocation& relocation) {
    Op op = op_of(any);
    relocate(op.access(), relocation);
    return Any::of(op);
  }
  [[gnu::cold]] static Any on_trial(const Any& any, Trial& trial) {
    Op op = op_of(any);
    if constexpr (requires { make_up(trial, op); }) {
      make_up(trial, op);
    } else {
      place(trial, op.access());
    }
    return Any::of(op);
  }
  [[gnu::cold]] static std::string path(const Any& any) {
    [[maybe_unused]] const Op& op = op_of(any);
    std::string text;
    [[maybe_unused]] const auto add = [&](auto... values) {
      ((text += " " + std::to_string(static_cast<Index>(values))), ...);
    };
    if constexpr (requires { op.path(); }) std::apply(add, op.path());
    if constexpr (requires { op.write; }) add(op.write);
    return text;
  }

  static auto plain(const Op& op) {
    if constexpr (requires { op.plain(); }) {
      return op.plain();
    } else {
      return op;
    }
  }
  [[gnu::cold]] static std::string to_bytes(const Any& any) {
    const auto form = plain(op_of(any));
    if (!std::is_trivially_copyable_v<decltype(form)>) return "";
    return {reinterpret_cast<const char*>(&form), sizeof form};
  }
  [[gnu::cold]] static Any from_bytes(const std::string& bytes) {
    using Form = decltype(plain(std::declval<Op>()));
    alignas(Form) char room[sizeof(Form)] = {};
    bytes.copy(room, sizeof room);
    const Op op = *std::launder(reinterpret_cast<const Form*>(room));
    return Any::of(op);
  }
};

}  // namespace parsimony
