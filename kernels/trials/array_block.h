// Room on the host for all the arrays that an operation names, in one block.
#pragma once

#include <span>

#include "kernels/common.h"

namespace parsimony {

// The copies overlap as the originals do, and have their alignment. Those that are written come
// first. Until they are set, they and the guards between them are NaN.
class ArrayBlock {
 public:
  explicit ArrayBlock(const Access& access);

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(lines_)); }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(lines_)); }
  std::size_t written_bytes() const { return written_bytes_; }
  std::byte* copy_of(std::uintptr_t address);

 private:
  struct alignas(256) Line {
    std::uint8_t bytes[256];
  };
  struct Stretch {
    std::uintptr_t begin, end;
    bool written;
    std::size_t offset = 0;
  };

  std::vector<Stretch> stretches_;
  std::vector<Line> lines_;
  std::size_t written_bytes_ = 0;
};

}  // namespace parsimony
