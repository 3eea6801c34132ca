// PNG, BMP, GIF and TGA by stb_image.
#include <stb_image.h>

#include <algorithm>
#include <memory>

#include "datasets/decode/picture.h"
#include "datasets/decode/png_chunks.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

using StbPixels = std::unique_ptr<stbi_uc, void (*)(void*)>;

// Past a file's end stb reads zeros and says nothing, so its reads are watched.
struct WatchedBytes {
  std::string_view rest;
  bool ran_out = false;

  static WatchedBytes& of(void* user) { return *static_cast<WatchedBytes*>(user); }
  void drop(std::size_t count) { rest.remove_prefix(std::min(count, rest.size())); }

  static int read(void* user, char* to, int wanted) {
    constexpr int read_ahead = 128;  // stb's buffer, which need not be filled
    const auto got = static_cast<int>(of(user).rest.copy(to, wanted));
    of(user).drop(got);
    if (got < wanted && (got == 0 || wanted != read_ahead)) of(user).ran_out = true;
    return got;
  }
  static void skip(void* user, int count) { of(user).drop(count); }
  static int at_end(void* user) { return of(user).rest.empty() ? 1 : 0; }
  static constexpr stbi_io_callbacks callbacks{read, skip, at_end};
};

// False if stb cannot tell. A size past the limit throws.
bool check_size(std::string_view bytes) {
  int width = 0, height = 0;
  if (stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                            static_cast<int>(bytes.size()), &width, &height, nullptr) == 0)
    return false;
  if (width != 0 && height != 0) Picture::check_size(width, std::abs(height));
  return true;
}

// stb takes an OS/2 bitmap's palette to end four entries early, so it is given four to spare.
std::string with_longer_palette(std::string_view bmp) {
  constexpr std::uint32_t spare = 12, offset_at = 10;
  const auto offset = Cursor(bmp.substr(offset_at)).little_endian<std::uint32_t>();
  if (offset > bmp.size()) fail("it is cut off");
  std::string longer = std::string(bmp).insert(offset, spare, '\0');
  const std::uint32_t moved = offset + spare;
  std::memcpy(&longer[offset_at], &moved, sizeof moved);
  return longer;
}

// The levels take the place of the samples' first half.
stbi_uc* load_16_bits(WatchedBytes& source, int& width, int& height, DeepSamples& deep) {
  stbi_us* const samples =
      stbi_load_16_from_callbacks(&WatchedBytes::callbacks, &source, &width, &height, nullptr, 4);
  auto* const levels = reinterpret_cast<stbi_uc*>(samples);
  for (std::size_t i = 0; samples && i < std::size_t{4} * width * height; ++i)
    levels[i] = i % 4 == 3 ? samples[i] >> 8 : deep.level(samples[i]);
  return levels;
}

}  // namespace

StoredPicture decode_with_stb(std::string_view bytes, DeepSamples& deep) {
  const std::string_view format = image_format_of(bytes);
  if (!check_size(bytes) && format.empty())
    fail("it is not a JPEG, PNG, WebP, TIFF, BMP, GIF, TGA or PNM image");
  const bool has_os2_palette =
      format == "BMP" && bytes.size() > 26 && bytes[14] == 12 && bytes[24] <= 8;
  const std::string mended = has_os2_palette ? with_longer_palette(bytes) : "";
  WatchedBytes source{has_os2_palette ? mended : bytes};
  int width = 0, height = 0, channels = 0;
  const StbPixels rgba(has_16_bits(bytes)
                           ? load_16_bits(source, width, height, deep)
                           : stbi_load_from_callbacks(&WatchedBytes::callbacks, &source, &width,
                                                      &height, &channels, 4),
                       stbi_image_free);
  if (source.ran_out && (!rgba || format != "PNG")) fail("it is cut off");
  if (!rgba)
    fail("it is a damaged {}, or of a kind that is not read ({})", format.empty() ? "TGA" : format,
         stbi_failure_reason());
  StoredPicture stored{Picture::over_white(width, height, rgba.get(), false)};
  if (format == "PNG") read_png_chunks(bytes, stored);
  if (format == "GIF") {
    constexpr std::string_view starts_a_frame = "\x21\xF9\x04";
    stored.picture.has_more_pages = bytes.find(starts_a_frame) != bytes.rfind(starts_a_frame);
  }
  return stored;
}

}  // namespace parsimony
