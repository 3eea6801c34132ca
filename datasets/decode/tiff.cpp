// TIFF by libtiff. A file of several pages gives its first.
#include <tiffio.h>

#include <algorithm>
#include <memory>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

struct TiffBytes {
  std::string_view bytes;
  toff_t at = 0;

  static TiffBytes& of(thandle_t handle) { return *static_cast<TiffBytes*>(handle); }

  TIFF* open() {
    // Its messages would go to stderr without the file's name.
    [[maybe_unused]] static const auto silenced =
        std::pair(TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr));
    return TIFFClientOpen(
        "image", "rm", this,
        [](thandle_t handle, void* to, tmsize_t count) -> tmsize_t {
          auto& [bytes, at] = of(handle);
          const std::size_t got =
              at < bytes.size() ? bytes.copy(static_cast<char*>(to), count, at) : 0;
          at += got;
          return static_cast<tmsize_t>(got);
        },
        [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; },
        [](thandle_t handle, toff_t offset, int from) {
          auto& [bytes, at] = of(handle);
          return at = offset + (from == SEEK_CUR ? at : from == SEEK_END ? bytes.size() : 0);
        },
        [](thandle_t) { return 0; },
        [](thandle_t handle) -> toff_t { return of(handle).bytes.size(); }, nullptr, nullptr);
  }
};

}  // namespace

StoredPicture decode_tiff(std::string_view bytes) {
  TiffBytes source{bytes};
  const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(source.open(), TIFFClose);
  if (!tiff) fail("it is a damaged or cut off TIFF");
  if (char reason[1024]; TIFFRGBAImageOK(tiff.get(), reason) == 0)
    fail("it is a kind of TIFF that is not read ({})", reason);
  std::uint32_t width = 0, height = 0;
  std::uint16_t orientation = ORIENTATION_TOPLEFT;
  TIFFGetField(tiff.get(), TIFFTAG_IMAGEWIDTH, &width);
  TIFFGetField(tiff.get(), TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField(tiff.get(), TIFFTAG_ORIENTATION, &orientation);
  std::vector<std::uint32_t> rgba(Picture::of_size(width, height).pixels.size() / 3);
  // Asked for the file's own orientation, libtiff turns nothing. It could only flip.
  if (TIFFReadRGBAImageOriented(tiff.get(), width, height, rgba.data(), orientation, 1) == 0)
    fail("it is a damaged or cut off TIFF");
  return {Picture::over_white(static_cast<int>(width), static_cast<int>(height),
                              reinterpret_cast<std::uint8_t*>(rgba.data()), true),
          orientation};
}

}  // namespace parsimony
