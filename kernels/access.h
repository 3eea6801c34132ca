// Which memory an operation reads and writes. Two operations may run in either order, or at once,
// unless one writes what the other touches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "kernels/bfloat16.h"

namespace parsimony {

class Access {
 public:
  enum class Type { fp32, bf16, fp64, byte, int32, int64, other };
  struct Bytes {
    std::uintptr_t begin, end;
    bool written;
    Type type = Type::other;
    // Where the pointer itself was. By this an operation's struct is moved onto other arrays, so
    // its access() must name its members, and not copies of them.
    const void* pointer = nullptr;
  };

  // A null array counts for nothing, and what is written may be read too.
  template <class Pointer>
  Access& reads(const Pointer& array, std::int64_t count = 1) {
    return add(array, count, false, &array);
  }
  template <class Pointer>
  Access& writes(const Pointer& array, std::int64_t count = 1) {
    return add(array, count, true, &array);
  }
  Access& include(const Access& other) {
    bytes_.insert(bytes_.end(), other.bytes_.begin(), other.bytes_.end());
    return *this;
  }

  // For work that does not say, and so must keep its place among all other work.
  static Access everything() {
    Access all;
    all.bytes_.push_back({0, UINTPTR_MAX, true});
    return all;
  }

  bool conflicts_with(const Access& other) const {
    return std::ranges::any_of(bytes_, [&](const Bytes& a) {
      return std::ranges::any_of(other.bytes_, [&](const Bytes& b) {
        return (a.written || b.written) && a.begin < b.end && b.begin < a.end;
      });
    });
  }
  const std::vector<Bytes>& bytes() const { return bytes_; }

 private:
  template <class T>
  static constexpr Type type_of = std::is_same_v<T, float>          ? Type::fp32
                                  : std::is_same_v<T, Bf16>         ? Type::bf16
                                  : std::is_same_v<T, double>       ? Type::fp64
                                  : std::is_same_v<T, std::uint8_t> ? Type::byte
                                  : std::is_same_v<T, int>          ? Type::int32
                                  : std::is_same_v<T, std::int64_t> ? Type::int64
                                                                    : Type::other;

  template <class T>
  Access& add(const T* array, std::int64_t count, bool written, const void* pointer) {
    const auto begin = reinterpret_cast<std::uintptr_t>(array);
    if (array && count > 0)
      bytes_.push_back({begin, begin + count * sizeof(T), written, type_of<T>, pointer});
    return *this;
  }

  std::vector<Bytes> bytes_;
};

}  // namespace parsimony
