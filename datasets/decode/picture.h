// One image file's pixels: the only place where a file's bytes become an image.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/files/limits.h"

namespace parsimony {

inline std::uint8_t level_over_white(int colour, int opacity, bool premultiplied) {
  return std::min((premultiplied ? colour : (colour * opacity + 127) / 255) + 255 - opacity, 255);
}

// Of a picture that may have been decoded at a fraction of it.
struct FileSize {
  int width = 0, height = 0, reduction = 1;
  // The last decoded row and column reach past the file's, and turning may have put them first.
  int left = 0, top = 0;
};

// Rows of RGB, or of grey.
struct Picture {
  int width = 0, height = 0, channels = 3;
  std::vector<std::uint8_t> pixels = {};
  int brightest_of_16_bits = 0;  // 0 for a file of fewer
  bool has_more_pages = false;   // or frames
  bool was_converted = false;    // from another colour space than sRGB
  FileSize larger_file = {};

  FileSize file_size() const {
    return larger_file.reduction > 1 ? larger_file : FileSize{width, height};
  }

  // Both refuse a size past the limits.
  static void check_size(std::int64_t width, std::int64_t height);
  static Picture of_size(std::int64_t width, std::int64_t height);
  // From RGBA, drawn over white.
  static Picture over_white(int width, int height, const std::uint8_t* rgba, bool premultiplied);

  std::uint8_t* at(int row, int column) {
    return pixels.data() + (static_cast<std::size_t>(row) * width + column) * channels;
  }
};

// Upright and in sRGB, with 1 or 3 channels. The bytes decide the format, whatever the file is
// called. `bit_depth` is how many of a 16-bit file's bits are in use. With `least_side`, a JPEG is
// decoded at the smallest of a half, a quarter and an eighth that leaves both its sides that long.
Picture decode_picture(std::string_view bytes, int channels = 3, int bit_depth = 16,
                       int least_side = 0);

// The name of the image format that a file starts like, or nothing.
std::string_view image_format_of(std::string_view start);

// Whether a file's samples have 16 bits. Its first 32 bytes can already rule that out.
bool may_have_16_bits(std::string_view start);
bool has_16_bits(std::string_view bytes);

// Turns samples of 16 bits into levels of 8.
struct DeepSamples {
  int bit_depth;
  int brightest = 0;

  std::uint8_t level(int sample) {
    brightest = std::max(brightest, sample);
    return sample >> (bit_depth - 8);
  }
};

// A format's pixels as they are stored, and EXIF's number for how they lie: 0 if the file has none.
struct StoredPicture {
  Picture picture;
  int orientation = 0;
  std::string profile = {};  // ICC
};
int exif_orientation(std::string_view exif);
int xmp_orientation(std::string_view bytes);
StoredPicture decode_jpeg(std::string_view bytes, DeepSamples& deep);
StoredPicture decode_scaled_jpeg(std::string_view bytes, int least_side);
StoredPicture decode_webp(std::string_view bytes, DeepSamples& deep);
StoredPicture decode_tiff(std::string_view bytes, DeepSamples& deep);
StoredPicture decode_heif(std::string_view bytes, DeepSamples& deep);
StoredPicture decode_pnm(std::string_view bytes, DeepSamples& deep);
StoredPicture decode_with_stb(std::string_view bytes, DeepSamples& deep);

}  // namespace parsimony
