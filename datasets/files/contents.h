// An image is its contents, and a path is only how it is shown.
#pragma once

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

  bool operator==(const ContentHash&) const = default;
  bool operator<(const ContentHash& other) const {
    return high != other.high ? high < other.high : low < other.low;
  }
};

}  // namespace parsimony
