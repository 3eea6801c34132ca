// An image is its contents, and a path is only how it is shown.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace parsimony {

// XXH3's 128 bits of a file's bytes. All zeros stands for a file that has not been read.
struct ContentHash {
  std::uint64_t high = 0, low = 0;

  static ContentHash of(std::string_view bytes);
  bool is_known() const { return *this != ContentHash{}; }
  // How a table names the image. It starts with a letter, or a spreadsheet might make a number of
  // it.
  std::string fingerprint() const;

  auto operator<=>(const ContentHash&) const = default;
};

}  // namespace parsimony
