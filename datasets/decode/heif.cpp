// HEIC and AVIF by libheif, which also turns them upright. A file of several gives its primary
// image.
#include <libheif/heif.h>

#include <memory>

#include "datasets/decode/colour.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

void check_heif(const heif_error& error) {
  if (error.code == heif_error_Ok) return;
  if (error.subcode == heif_suberror_End_of_data) fail("it is cut off");
  fail("it is a damaged HEIC or AVIF, or libheif has no decoder for it here ({})", error.message);
}

// A file names its colours by an ICC profile, or by the codes of video.
std::string heif_profile(const heif_image_handle* handle) {
  std::string icc(heif_image_handle_get_raw_color_profile_size(handle), '\0');
  if (!icc.empty()) {
    check_heif(heif_image_handle_get_raw_color_profile(handle, icc.data()));
    return icc;
  }
  heif_color_profile_nclx* codes = nullptr;
  if (heif_image_handle_get_nclx_color_profile(handle, &codes).code != heif_error_Ok) return "";
  const heif_color_profile_nclx c = *codes;
  heif_nclx_color_profile_free(codes);
  return profile_of_codes(c.color_primaries, c.transfer_characteristics);
}

}  // namespace

StoredPicture decode_heif(std::string_view bytes, DeepSamples&) {
  [[maybe_unused]] static const heif_error with_plug_ins = heif_init(nullptr);
  const std::unique_ptr<heif_context, void (*)(heif_context*)> file(heif_context_alloc(),
                                                                    heif_context_free);
  heif_context_set_max_decoding_threads(file.get(), 0);  // each thread has a file of its own
  check_heif(
      heif_context_read_from_memory_without_copy(file.get(), bytes.data(), bytes.size(), nullptr));
  heif_image_handle* handle = nullptr;
  check_heif(heif_context_get_primary_image_handle(file.get(), &handle));
  const std::unique_ptr<heif_image_handle, void (*)(const heif_image_handle*)> handle_owner(
      handle, heif_image_handle_release);
  Picture::check_size(heif_image_handle_get_width(handle), heif_image_handle_get_height(handle));
  std::string profile = heif_profile(handle);

  const int bits = std::max(heif_image_handle_get_luma_bits_per_pixel(handle), 8),
            bands = heif_image_handle_has_alpha_channel(handle) != 0 ? 4 : 3;
  const heif_chroma layouts[2][2] = {
      {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
      {heif_chroma_interleaved_RRGGBB_BE, heif_chroma_interleaved_RRGGBBAA_BE}};
  heif_image* image = nullptr;
  check_heif(heif_decode_image(handle, &image, heif_colorspace_RGB,
                               layouts[bits > 8 ? 1 : 0][bands - 3], nullptr));
  const std::unique_ptr<heif_image, void (*)(const heif_image*)> image_owner(image,
                                                                             heif_image_release);
  Picture picture = Picture::of_size(heif_image_get_width(image, heif_channel_interleaved),
                                     heif_image_get_height(image, heif_channel_interleaved));
  const bool premultiplied = heif_image_handle_is_premultiplied_alpha(handle) != 0;
  int pitch = 0;
  const std::uint8_t* line = heif_image_get_plane_readonly(image, heif_channel_interleaved, &pitch);
  const auto level = [&](std::size_t i) {
    return bits > 8 ? (line[2 * i] << 8 | line[2 * i + 1]) >> (bits - 8) : line[i];
  };
  for (int row = 0; row < picture.height; ++row, line += pitch) {
    for (int column = 0; column < picture.width; ++column) {
      const int opacity = bands == 4 ? level(4 * column + 3) : 255;
      for (int c = 0; c < 3; ++c)
        picture.at(row, column)[c] =
            level_over_white(level(bands * column + c), opacity, premultiplied);
    }
  }
  picture.has_more_pages = heif_context_get_number_of_top_level_images(file.get()) > 1 ||
                           bytes.substr(4).starts_with("ftypavis");
  return {std::move(picture), 1, std::move(profile)};
}

}  // namespace parsimony
