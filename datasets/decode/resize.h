// Stretching part of an image to another size.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

struct PixelView {
  const std::uint8_t* first;
  int width, height;
  std::size_t pitch;  // bytes from one row to the next
};

// To the size, channels and filter of `like`.
void resize_into(const PixelView& from, const Images& like, std::uint8_t* to);

}  // namespace parsimony
