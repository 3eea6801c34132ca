// What a PNG says beside its pixels, which stb_image passes over.
#pragma once

#include "datasets/decode/picture.h"

namespace parsimony {

// Fills in the orientation, the profile, and whether it is an animation.
void read_png_chunks(std::string_view png, StoredPicture& stored);

}  // namespace parsimony
