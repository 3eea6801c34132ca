// Colour profiles, through Little CMS. A profile that is damaged, or is not of the pixels' kind,
// changes nothing, as in an image viewer.
#pragma once

#include "datasets/decode/picture.h"

namespace parsimony {

// From an RGB or a grey profile. One that is sRGB in all but name leaves every level as it is.
void convert_to_srgb(Picture& picture, std::string_view profile);

// Writes the picture from inks as a JPEG stores them, where 255 is none.
void convert_inks(const std::uint8_t* cmyk, std::string_view profile, Picture& picture);

// From the codes that video has for primaries and tones (ITU-T H.273). It is empty for sRGB's and
// for rare ones. The tones of high dynamic range are refused.
std::string profile_of_codes(int primaries, int transfer);

}  // namespace parsimony
