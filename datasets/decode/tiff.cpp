// TIFF. libtiff gives the samples, and what they mean is decided here, so that a kind of file is
// either right or refused. A file of several pages gives its first.
#include <array>
#include <span>

#include "datasets/decode/tiff_file.h"

namespace parsimony {
namespace {

constexpr tmsize_t max_block_bytes = tmsize_t{1} << 31;

template <class... Args>
[[noreturn]] void refuse_kind(fmt::format_string<Args...> format, Args&&... args) {
  fail("it is a kind of TIFF that is not read ({}); convert it to 8 or 16 bits of grey or RGB",
       fmt::format(format, std::forward<Args>(args)...));
}

Picture blank_page(const TiffFile& file) {
  return Picture::of_size(file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
                          file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0));
}

class TiffReader {
 public:
  TiffReader(const TiffFile& file, int photometric, DeepSamples& deep)
      : file_(file),
        deep_(deep),
        photometric_(photometric),
        bits_(file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
        bands_(file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        colours_(photometric == PHOTOMETRIC_RGB         ? 3
                 : photometric == PHOTOMETRIC_SEPARATED ? 4
                                                        : 1),
        picture_(blank_page(file)) {
    find_alpha();
    check_kind();
    if (photometric == PHOTOMETRIC_PALETTE) read_palette();
    pixels_.assign(picture_.pixels.size() / 3, {0, 0, 0, 0, 255});
  }

  Picture read() {
    const bool planar =
        file_.field<std::uint16_t>(TIFFTAG_PLANARCONFIG, 1) == PLANARCONFIG_SEPARATE;
    for (int plane = 0; plane < (planar ? bands_ : 1); ++plane)
      read_plane(plane, planar ? 1 : bands_);
    std::uint8_t* to = picture_.pixels.data();
    for (const Pixel& pixel : pixels_) {
      for (int c = 0; c < 3; ++c)
        *to++ = level_over_white(colour_of(pixel, c), pixel[4], premultiplied_);
    }
    return std::move(picture_);
  }

 private:
  using Pixel = std::array<std::uint8_t, 5>;  // up to four colours, and the opacity

  void find_alpha() {
    std::uint16_t count = 0, *kinds = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    for (int i = count - 1; i >= 0; --i) {
      if (kinds[i] == EXTRASAMPLE_UNSPECIFIED || bands_ - count + i < colours_) continue;
      alpha_band_ = bands_ - count + i;
      premultiplied_ = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
    }
  }

  void check_kind() const {
    if (photometric_ > PHOTOMETRIC_PALETTE &&
        (photometric_ != PHOTOMETRIC_SEPARATED ||
         file_.field<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK))
      refuse_kind("its colours are of kind {}", photometric_);
    if (bands_ < colours_) refuse_kind("it has {} bands for {} colours", bands_, colours_);
    if (colours_ == 1 && bands_ > (alpha_band_ > 0 ? 2 : 1))
      refuse_kind("it is grey, and has {} bands", bands_);
  }

  // Some programs write a palette of 8 bits where one of 16 belongs.
  void read_palette() {
    std::array<std::uint16_t*, 3> maps{};
    if (TIFFGetField(file_.get(), TIFFTAG_COLORMAP, maps.data(), &maps[1], &maps[2]) == 0)
      refuse_kind("it has no palette");
    const std::size_t size = std::size_t{1} << bits_;
    const bool narrow = std::ranges::all_of(
        maps, [&](auto* map) { return std::ranges::max(std::span(map, size)) < 256; });
    palette_.resize(size);
    for (std::size_t i = 0; i < 3 * size; ++i)
      palette_[i / 3][i % 3] = maps[i % 3][i / 3] >> (narrow ? 0 : 8);
  }

  // A strip is a tile as wide as the image.
  void read_plane(int first_band, int bands) {
    TIFF* const tiff = file_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const std::int64_t width = tiled ? file_.field<std::uint32_t>(TIFFTAG_TILEWIDTH, 0)
                                     : picture_.width,
                       height = file_.field<std::uint32_t>(
                           tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, picture_.height);
    const tmsize_t size = tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff),
                   pitch = (width * bands * bits_ + 7) / 8;
    if (std::min({width, height, size}) < 1 || size > max_block_bytes)
      fail("it is a damaged TIFF: a tile or strip has {} bytes", size);
    const std::unique_ptr<std::uint8_t[]> block(new std::uint8_t[size]);
    for (std::int64_t top = 0; top < picture_.height; top += height) {
      for (std::int64_t left = 0; left < picture_.width; left += width) {
        const std::int64_t rows = std::min(height, picture_.height - top);
        const tmsize_t got =
            tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, first_band),
                                        block.get(), size)
                  : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, first_band), block.get(),
                                         size);
        if (got < rows * pitch) fail("it is a damaged or cut off TIFF");
        for (std::int64_t row = 0; row < rows; ++row)
          take_row(&block[row * pitch],
                   std::span(pixels_).subspan((top + row) * picture_.width + left,
                                              std::min(width, picture_.width - left)),
                   first_band, bands);
      }
    }
  }

  void take_row(const std::uint8_t* row, std::span<Pixel> to, int first_band, int bands) {
    std::size_t at = 0;
    for (Pixel& pixel : to) {
      for (int band = first_band; band < first_band + bands; ++band) {
        const int sample = sample_at(row, at++);
        if (band == alpha_band_) {
          pixel[4] = scaled(sample);
        } else if (!palette_.empty()) {
          std::ranges::copy(palette_[sample], pixel.begin());
        } else if (band < colours_) {
          pixel[band] = bits_ == 16 ? deep_.level(sample) : scaled(sample);
        }
      }
    }
  }

  int sample_at(const std::uint8_t* row, std::size_t i) const {
    if (bits_ == 8) return row[i];
    if (bits_ == 16)
      return Cursor({reinterpret_cast<const char*>(row) + 2 * i, 2}).little_endian<std::uint16_t>();
    int sample = 0;
    for (std::size_t bit = i * bits_; bit < (i + 1) * bits_; ++bit)
      sample = sample << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return sample;
  }

  std::uint8_t scaled(int sample) const {
    return bits_ >= 8 ? sample >> (bits_ - 8) : 255 * sample / ((1 << bits_) - 1);
  }

  int colour_of(const Pixel& pixel, int c) const {
    if (photometric_ == PHOTOMETRIC_SEPARATED)
      return ((255 - pixel[c]) * (255 - pixel[3]) + 127) / 255;
    if (photometric_ == PHOTOMETRIC_MINISWHITE) return 255 - pixel[0];
    return pixel[photometric_ == PHOTOMETRIC_MINISBLACK ? 0 : c];
  }

  const TiffFile& file_;
  DeepSamples& deep_;
  int photometric_, bits_, bands_, colours_, alpha_band_ = -1;
  bool premultiplied_ = false;
  Picture picture_;
  std::vector<std::array<std::uint8_t, 3>> palette_;
  std::vector<Pixel> pixels_;
};

void check_samples(const TiffFile& file) {
  const int format = file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
            bits = file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1),
            compression = file.field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (format != SAMPLEFORMAT_UINT || bits < 1 || bits > 16)
    refuse_kind("its samples are {} of {} bits",
                format == SAMPLEFORMAT_UINT  ? "whole numbers"
                : format == SAMPLEFORMAT_INT ? "signed numbers"
                                             : "floating-point numbers",
                bits);
  if (file.field<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1) > 1) refuse_kind("it is a volume");
  if (TIFFIsCODECConfigured(compression) == 0)
    refuse_kind("its compression is of kind {}", compression);
}

}  // namespace

// By libtiff's own conversion, which is right for YCbCr and guesses at much else.
static StoredPicture tiff_as_rgba(const TiffFile& file) {
  if (char reason[1024]; TIFFRGBAImageOK(file.get(), reason) == 0) refuse_kind("{}", reason);
  const Picture page = blank_page(file);
  const int orientation = file.field<std::uint16_t>(TIFFTAG_ORIENTATION, 0);
  std::vector<std::uint32_t> rgba(page.pixels.size() / 3);
  // Asked for the file's own orientation, libtiff turns nothing. It could only flip.
  if (TIFFReadRGBAImageOriented(file.get(), page.width, page.height, rgba.data(),
                                std::max(orientation, 1), 1) == 0)
    fail("it is a damaged or cut off TIFF");
  return {Picture::over_white(page.width, page.height, reinterpret_cast<std::uint8_t*>(rgba.data()),
                              true),
          orientation};
}

StoredPicture decode_tiff(std::string_view bytes, DeepSamples& deep) {
  const TiffFile file(bytes);
  check_samples(file);
  const int photometric = file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  StoredPicture stored = photometric == PHOTOMETRIC_YCBCR
                             ? tiff_as_rgba(file)
                             : StoredPicture{TiffReader(file, photometric, deep).read(),
                                             file.field<std::uint16_t>(TIFFTAG_ORIENTATION, 0)};
  std::uint32_t profile_size = 0;
  if (const char* profile = nullptr;
      TIFFGetField(file.get(), TIFFTAG_ICCPROFILE, &profile_size, &profile) != 0)
    stored.profile.assign(profile, profile_size);
  stored.picture.has_more_pages =
      TIFFReadDirectory(file.get()) != 0 &&
      file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE, 0) % 2 != FILETYPE_REDUCEDIMAGE;
  return stored;
}

}  // namespace parsimony
