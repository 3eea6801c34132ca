// NumPy's .npy format, for matrices of features.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace parsimony {

struct FeatureMatrix {
  int rows = 0, columns = 0;
  std::vector<float> values = {};
};

// What a file's header says. It may hold floats, integers or booleans of any width, byte order and
// axis order. Axes after the first are flattened.
struct NpyFormat {
  static constexpr std::size_t max_header_bytes = 65536;

  std::string type;  // such as "<f4"
  std::vector<std::size_t> shape;
  bool fortran;
  std::size_t header_bytes;
  int rows, columns;

  // From the start of a file.
  static NpyFormat of(std::string_view bytes);

  std::size_t item_bytes() const { return type[2] - '0'; }
  std::size_t data_bytes() const { return item_bytes() * rows * columns; }
  // In Fortran's order, how many whole columns precede this one.
  std::size_t place_of_column(std::size_t column) const;
  // To float or double.
  template <class To>
  void decode(std::string_view items, To* values) const;
};

// These refuse values that are not finite.
FeatureMatrix parse_npy(std::string_view bytes);
FeatureMatrix read_npy(const std::filesystem::path& path);

// What precedes an array's values.
std::string npy_header(const std::vector<std::int64_t>& shape, std::string_view type = "<f4");

}  // namespace parsimony
