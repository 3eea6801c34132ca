// Stretching part of an image to another size.
#pragma once

#include <cstddef>
#include <cstdint>

namespace parsimony {

struct PixelView {
  const std::uint8_t* first;
  int width, height;
  std::size_t pitch;  // bytes from one row to the next
};

struct Resizing {
  int width, height, channels;
  bool bicubic;
};

void resize_into(const PixelView& from, const Resizing& like, std::uint8_t* to);

}  // namespace parsimony
