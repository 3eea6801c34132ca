// A TIFF file in memory, opened by libtiff.
#pragma once

#include <tiffio.h>

#include <cstdint>
#include <memory>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"

namespace parsimony {

class TiffFile {
 public:
  // Unless it is mapped, libtiff 4.5 refuses small uncompressed tiles.
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    // Its messages would go to stderr without the file's name.
    [[maybe_unused]] static const auto silenced =
        std::pair(TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr));
    tiff_.reset(TIFFClientOpen("image", "r", this, read, write, seek, close, size, map, unmap));
    if (!tiff_) fail("it is a damaged or cut off TIFF");
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  template <class T>
  T field(ttag_t tag, T otherwise) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

 private:
  static TiffFile& of(thandle_t handle) { return *static_cast<TiffFile*>(handle); }
  static tmsize_t read(thandle_t handle, void* to, tmsize_t count) {
    TiffFile& file = of(handle);
    const std::size_t got =
        file.at_ < size(handle) ? file.bytes_.copy(static_cast<char*>(to), count, file.at_) : 0;
    file.at_ += got;
    return static_cast<tmsize_t>(got);
  }
  static tmsize_t write(thandle_t, void*, tmsize_t) { return -1; }
  static toff_t seek(thandle_t handle, toff_t offset, int from) {
    return of(handle).at_ = offset + (from == SEEK_CUR   ? of(handle).at_
                                      : from == SEEK_END ? size(handle)
                                                         : 0);
  }
  static int close(thandle_t) { return 0; }
  static toff_t size(thandle_t handle) { return of(handle).bytes_.size(); }
  static int map(thandle_t handle, void** start, toff_t* count) {
    *start = const_cast<char*>(of(handle).bytes_.data());
    *count = size(handle);
    return 1;
  }
  static void unmap(thandle_t, void*, toff_t) {}

  std::string_view bytes_;
  toff_t at_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace parsimony
