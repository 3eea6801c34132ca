// JPEG by libjpeg-turbo, which is also Pillow's decoder.
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <utility>
// It needs <cstdio> first.
#include <jpeglib.h>
// Its codes depend on the version that <jpeglib.h> defines.
#include <jerror.h>

#include "datasets/decode/colour.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

// libjpeg's errors cannot return, and an exception may not cross its frames, so they jump.
class JpegReader {
 public:
  JpegReader() {
    jpeg.err = jpeg_std_error(&errors_);
    jpeg.client_data = this;
    errors_.error_exit = [](j_common_ptr common) {
      std::longjmp(static_cast<JpegReader*>(common->client_data)->escape_, 1);
    };
    errors_.emit_message = [](j_common_ptr common, int) {
      auto& self = *static_cast<JpegReader*>(common->client_data);
      const int code = common->err->msg_code;
      self.ended_ = self.ended_ || code == JWRN_JPEG_EOF;
      // Stray bytes and a missing end marker lose nothing. These would leave a part grey or
      // blurred.
      if (code == JWRN_HIT_MARKER || (self.ended_ && self.jpeg.progressive_mode != 0))
        common->err->error_exit(common);
    };
    jpeg_create_decompress(&jpeg);
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  // `calls` must own nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(escape_) == 0) return calls();
    if (ended_) fail("it is cut off");
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg), reason);
    fail("it is a damaged JPEG, or of a kind that is not read ({})", reason);
  }

  jpeg_decompress_struct jpeg{};

 private:
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  bool ended_ = false;
};

}  // namespace

StoredPicture decode_jpeg(std::string_view bytes, DeepSamples&) {
  return decode_scaled_jpeg(bytes, INT32_MAX);
}

// The other eighths have no vector code in libjpeg-turbo, and would be slower.
StoredPicture decode_scaled_jpeg(std::string_view bytes, int least_side) {
  JpegReader reader;
  jpeg_decompress_struct& jpeg = reader.jpeg;
  reader.run([&] {
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_save_markers(&jpeg, JPEG_APP0 + 2, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
  });
  Picture::check_size(jpeg.image_width, jpeg.image_height);
  const unsigned most = std::min(jpeg.image_width, jpeg.image_height) / least_side;
  jpeg.scale_denom = std::bit_floor(std::clamp(most, 1U, 8U));
  reader.run([&] { jpeg_calc_output_dimensions(&jpeg); });
  StoredPicture stored{Picture::of_size(jpeg.output_width, jpeg.output_height)};
  stored.picture.larger_file = {static_cast<int>(jpeg.image_width),
                                static_cast<int>(jpeg.image_height),
                                static_cast<int>(jpeg.scale_denom)};
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker; marker = marker->next) {
    const std::string_view data(reinterpret_cast<char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif") && stored.orientation <= 1)
      stored.orientation = exif_orientation(data);
  }
  JOCTET* profile = nullptr;
  unsigned profile_size = 0;
  reader.run([&] { jpeg_read_icc_profile(&jpeg, &profile, &profile_size); });
  stored.profile.assign(profile, profile + profile_size);
  std::free(profile);

  const bool inks = jpeg.num_components == 4;
  jpeg.out_color_space = inks ? JCS_CMYK : JCS_RGB;
  const std::size_t ink_pitch = inks ? std::size_t{4} * jpeg.output_width : 0;
  std::vector<std::uint8_t> cmyk(ink_pitch * jpeg.output_height);
  reader.run([&] {
    jpeg_start_decompress(&jpeg);
    for (int row = 0; row < stored.picture.height; ++row) {
      std::uint8_t* line = inks ? &cmyk[row * ink_pitch] : stored.picture.at(row, 0);
      jpeg_read_scanlines(&jpeg, &line, 1);
    }
  });
  if (inks) convert_inks(cmyk.data(), std::exchange(stored.profile, {}), stored.picture);
  return stored;
}

}  // namespace parsimony
