// What no file may claim more than.
#pragma once

namespace parsimony {

inline constexpr int max_image_side = 16384;
inline constexpr int max_classes = 32768;

}  // namespace parsimony
