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

// Takes floats or integers of any width, byte order and axis order. Axes after the first are
// flattened. Refuses values that are not finite.
FeatureMatrix parse_npy(std::string_view bytes);
FeatureMatrix read_npy(const std::filesystem::path& path);

// What precedes rows x columns float32 values.
std::string npy_header(std::int64_t rows, std::int64_t columns);

}  // namespace parsimony
