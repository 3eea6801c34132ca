// An image as one of another size and other proportions.
#pragma once

#include "datasets/dataset.h"
#include "datasets/decode/picture.h"
#include "datasets/decode/resize.h"

namespace parsimony {

// Writes like.image_size() bytes, with the filter and framing of `like`.
void frame_into(PixelView from, const Images& like, std::uint8_t* to);
void frame_into(const Picture& picture, const Images& like, std::uint8_t* to);

}  // namespace parsimony
