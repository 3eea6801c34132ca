// Colour profiles, through Little CMS. A profile that is damaged, or is not of the pixels' kind,
// changes nothing, as in an image viewer.
#pragma once

#include <array>

#include "datasets/decode/picture.h"

namespace parsimony {

// From an RGB or a grey profile. One that is sRGB in all but name leaves every level as it is.
void convert_to_srgb(Picture& picture, std::string_view profile);

// Writes the picture from inks as a JPEG stores them, where 255 is none.
void convert_inks(const std::uint8_t* cmyk, std::string_view profile, Picture& picture);

// A profile with sRGB's curve. `xy` has the chromaticities of red, green, blue and white.
std::string profile_of_primaries(const std::array<double, 8>& xy);

}  // namespace parsimony
