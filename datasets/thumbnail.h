// A small picture of an image file, for a page.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// A JPEG in the image's own proportions, whose longer side is at most `side`. It throws if the file
// cannot be read, or no longer has its hash.
std::string thumbnail_of(const ImageFile& file, int side, int bit_depth);

}  // namespace parsimony
