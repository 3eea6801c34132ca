// What no file may claim more than.
#pragma once

#include <cstdint>

namespace parsimony {

inline constexpr int max_image_side = 16384;  // of a network's input
inline constexpr std::int64_t max_file_pixels = std::int64_t{1} << 28, max_file_side = 1 << 20;
inline constexpr int max_classes = 32768;

}  // namespace parsimony
