// Which memory an operation reads and writes. Two operations may run in either order, or at once,
// unless one writes what the other touches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace parsimony {

class Access {
 public:
  struct Bytes {
    std::uintptr_t begin, end;
    bool written;
  };

  // A null array counts for nothing, and what is written may be read too.
  template <class T>
  Access& reads(const T* array, std::int64_t count = 1) {
    return add(array, count * sizeof(T), false);
  }
  template <class T>
  Access& writes(const T* array, std::int64_t count = 1) {
    return add(array, count * sizeof(T), true);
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
  Access& add(const void* array, std::size_t size, bool written) {
    const auto begin = reinterpret_cast<std::uintptr_t>(array);
    if (array && size > 0) bytes_.push_back({begin, begin + size, written});
    return *this;
  }

  std::vector<Bytes> bytes_;
};

}  // namespace parsimony
