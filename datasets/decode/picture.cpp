#include "datasets/decode/picture.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "datasets/decode/colour.h"
#include "datasets/decode/tiff_file.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name, signature;
  std::size_t at;
  StoredPicture (*decode)(std::string_view, DeepSamples&);  // null: recognised, but not read
};

constexpr Format formats[] = {{"JPEG", "\xFF\xD8\xFF", 0, decode_jpeg},
                              {"PNG", "\x89PNG", 0, decode_with_stb},
                              {"GIF", "GIF8", 0, decode_with_stb},
                              {"WebP", "WEBPVP8", 8, decode_webp},
                              {"TIFF", "II*\0"sv, 0, decode_tiff},
                              {"TIFF", "MM\0*"sv, 0, decode_tiff},
                              {"TIFF", "II+\0"sv, 0, decode_tiff},
                              {"TIFF", "MM\0+"sv, 0, decode_tiff},
                              {"AVIF", "ftypavi", 4, decode_heif},
                              {"HEIC", "ftyphe", 4, decode_heif},
                              {"HEIC", "ftypmif1", 4, decode_heif},
                              {"HEIC", "ftypmsf1", 4, decode_heif},
                              {"JPEG XL", "\xFF\x0A", 0, nullptr},
                              {"JPEG XL", "JXL \r\n", 4, nullptr},
                              {"JPEG 2000", "jP  \r\n", 4, nullptr},
                              {"JPEG 2000", "\xFF\x4F\xFF\x51", 0, nullptr},
                              {"PAM", "P7\n", 0, nullptr}};

Format format_of(std::string_view bytes) {
  for (const Format& format : formats) {
    if (bytes.size() > format.at && bytes.substr(format.at).starts_with(format.signature))
      return format;
  }
  // These two signatures are short enough to start a text.
  if (bytes.starts_with("BM") && bytes.size() > 17 && bytes.substr(15, 3) == "\0\0\0"sv)
    return {"BMP", "", 0, decode_with_stb};
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6' &&
      " \t\r\n#"sv.find(bytes[2]) != std::string_view::npos)
    return {"PNM", "", 0, decode_pnm};
  return {"", "", 0, decode_with_stb};  // TGA has none
}

Picture oriented(StoredPicture stored) {
  Picture& from = stored.picture;
  const int how = stored.orientation;
  if (how < 2 || how > 8) return std::move(from);
  const bool swapped = how >= 5, mirrored = how == 2 || how == 3 || how >= 7,
             upside_down = how == 3 || how == 4 || how == 6 || how == 7;
  Picture to = swapped ? Picture::of_size(from.height, from.width)
                       : Picture::of_size(from.width, from.height);
  to.has_more_pages = from.has_more_pages;
  to.was_converted = from.was_converted;
  const FileSize file = from.file_size();
  const int left = mirrored ? from.width * file.reduction - file.width : 0,
            top = upside_down ? from.height * file.reduction - file.height : 0;
  to.larger_file = swapped ? FileSize{file.height, file.width, file.reduction, top, left}
                           : FileSize{file.width, file.height, file.reduction, left, top};
  for (int i = 0; i < from.height; ++i) {
    for (int j = 0; j < from.width; ++j) {
      std::copy_n(from.at(upside_down ? from.height - 1 - i : i, mirrored ? from.width - 1 - j : j),
                  3, swapped ? to.at(j, i) : to.at(i, j));
    }
  }
  return to;
}

Picture as_grey(Picture picture) {
  std::vector<std::uint8_t>& p = picture.pixels;
  for (std::size_t i = 0; 3 * i < p.size(); ++i)
    p[i] = (77 * p[3 * i] + 150 * p[3 * i + 1] + 29 * p[3 * i + 2]) >> 8;
  p.resize(p.size() / 3);
  picture.channels = 1;
  return picture;
}

}  // namespace

void Picture::check_size(std::int64_t width, std::int64_t height) {
  if (std::max(width, height) > max_file_side || width * height > max_file_pixels)
    fail("it is {} x {}, and the limit is {} pixels, and {} on a side", width, height,
         max_file_pixels, max_file_side);
  if (std::min(width, height) < 1) fail("it has no pixels");
}

Picture Picture::of_size(std::int64_t width, std::int64_t height) {
  check_size(width, height);
  return {static_cast<int>(width), static_cast<int>(height), 3,
          std::vector<std::uint8_t>(3 * width * height)};
}

Picture Picture::over_white(int width, int height, const std::uint8_t* rgba, bool premultiplied) {
  Picture picture = of_size(width, height);
  for (std::size_t at = 0; at < picture.pixels.size(); at += 3, rgba += 4) {
    for (int c = 0; c < 3; ++c)
      picture.pixels[at + c] = level_over_white(rgba[c], rgba[3], premultiplied);
  }
  return picture;
}

int xmp_orientation(std::string_view bytes) {
  for (const std::string_view key : {"tiff:Orientation=\""sv, "tiff:Orientation>"sv}) {
    const std::size_t at = bytes.find(key);
    if (at != std::string_view::npos && at + key.size() < bytes.size())
      return bytes[at + key.size()] - '0';
  }
  return 0;
}

int exif_orientation(std::string_view exif) {
  constexpr std::string_view header = "Exif\0\0"sv;
  const std::string block = std::string(exif.starts_with(header) ? "" : header).append(exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < 2) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  return entry->size >= 4 && entry->format != EXIF_FORMAT_SHORT
             ? static_cast<int>(exif_get_long(entry->data, order))
             : exif_get_short(entry->data, order);
}

std::string_view image_format_of(std::string_view start) { return format_of(start).name; }

bool may_have_16_bits(std::string_view start) {
  constexpr std::size_t png_depth_at = 24;
  const std::string_view format = image_format_of(start);
  return format == "TIFF" || format == "PNM" ||
         (format == "PNG" && start.size() > png_depth_at && start[png_depth_at] == 16);
}

bool has_16_bits(std::string_view bytes) {
  const std::string_view format = image_format_of(bytes);
  if (format == "TIFF") return TiffFile(bytes).field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1) == 16;
  if (format == "PNM") return bytes.substr(0, 4096).find("65535") != std::string_view::npos;
  return may_have_16_bits(bytes);
}

Picture decode_picture(std::string_view bytes, int channels, int bit_depth, int least_side) {
  const Format format = format_of(bytes);
  if (format.name.empty()) refuse_web_page(bytes);
  try {
    if (bytes.empty()) fail("it is empty");
    if (!format.decode)
      fail("it is a {} image, which is not read; convert it to JPEG or PNG", format.name);
    DeepSamples deep{bit_depth};
    StoredPicture stored = least_side > 0 && format.decode == decode_jpeg
                               ? decode_scaled_jpeg(bytes, least_side)
                               : format.decode(bytes, deep);
    if (deep.brightest >> bit_depth != 0)
      fail("it has values up to {}, which --bit-depth {} does not hold", deep.brightest, bit_depth);
    if (stored.orientation == 0) stored.orientation = xmp_orientation(bytes);
    convert_to_srgb(stored.picture, stored.profile);
    Picture picture = oriented(std::move(stored));
    picture.brightest_of_16_bits = deep.brightest;
    return channels == 1 ? as_grey(std::move(picture)) : picture;
  } catch (const std::runtime_error& error) {
    fail("cannot be decoded: {}", error.what());
  }
}

}  // namespace parsimony
