// Stretching part of an image to another size.
#pragma once

#include <cstddef>
#include <cstdint>

namespace parsimony {

// A stretch of an axis, in pixels that need not be whole.
struct Extent {
  double start, length;
};

struct PixelView {
  const std::uint8_t* first;
  int width, height;
  std::size_t pitch;  // bytes from one row to the next
  // The part that the bicubic filter takes. stb's takes all.
  Extent across = {0, 1.0 * width}, down = {0, 1.0 * height};
};

struct Resizing {
  int width, height, channels;
  bool bicubic;
};

void resize_into(const PixelView& from, const Resizing& like, std::uint8_t* to);

}  // namespace parsimony
