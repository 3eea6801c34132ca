// One image file's pixels: the only place where a file's bytes become an image.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "datasets/files/limits.h"

namespace parsimony {

// Rows of RGB, or of grey.
struct Picture {
  int width = 0, height = 0, channels = 3;
  std::vector<std::uint8_t> pixels = {};

  // Refuses a size past the limits.
  static Picture of_size(std::int64_t width, std::int64_t height);
  // From RGBA, drawn over white.
  static Picture over_white(int width, int height, const std::uint8_t* rgba, bool premultiplied);

  std::uint8_t* at(int row, int column) {
    return pixels.data() + (static_cast<std::size_t>(row) * width + column) * channels;
  }
};

// Upright, with 1 or 3 channels. The bytes decide the format, whatever the file is called.
Picture decode_picture(std::string_view bytes, int channels = 3);

// The name of the image format that a file starts like, or nothing.
std::string_view image_format_of(std::string_view start);

// A format's pixels as they are stored, and EXIF's number for how they lie.
struct StoredPicture {
  Picture picture;
  int orientation = 1;
};
int exif_orientation(std::string_view exif);
StoredPicture decode_jpeg(std::string_view bytes);
StoredPicture decode_webp(std::string_view bytes);
StoredPicture decode_tiff(std::string_view bytes);
StoredPicture decode_pnm(std::string_view bytes);
StoredPicture decode_with_stb(std::string_view bytes);

}  // namespace parsimony
