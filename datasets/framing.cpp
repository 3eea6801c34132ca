#include "datasets/framing.h"

#include <algorithm>
#include <cmath>

namespace parsimony {
namespace {

// The middle `width` x `height` of the file's pixels, wherever those fall among the decoded ones.
PixelView middle_part(const PixelView& from, int channels, const FileSize& file, int width,
                      int height) {
  const auto scaled = [&](int whole, int kept, int padding) {
    const int skipped = padding + (whole - kept) / 2;
    return Extent{1.0 * skipped / file.reduction, 1.0 * kept / file.reduction};
  };
  const Extent across = scaled(file.width, width, file.left),
               down = scaled(file.height, height, file.top);
  const int left = static_cast<int>(across.start), top = static_cast<int>(down.start);
  return {from.first + top * from.pitch + static_cast<std::size_t>(left) * channels,
          static_cast<int>(std::ceil(across.start + across.length)) - left,
          static_cast<int>(std::ceil(down.start + down.length)) - top,
          from.pitch,
          {across.start - left, across.length},
          {down.start - top, down.length}};
}

// The sizes and places are those of Pillow's ImageOps.pad, whose halves round to even.
void frame_file(PixelView from, FileSize file, const Images& like, std::uint8_t* to) {
  Resizing inner{like.width, like.height, like.channels, like.decoding.bicubic};
  const auto rounded = [](double size) { return static_cast<int>(std::nearbyint(size)); };
  // Of the middle square `center` keeps 224 in 256. An image of the right size has been prepared
  // already.
  const bool trims = like.decoding.framing == Framing::center &&
                     (file.width != like.width || file.height != like.height);
  int width = file.width, height = file.height;
  if (like.decoding.framing == Framing::crop || trims) {
    const auto kept = [&](int length) { return trims ? length - length / 8 : length; };
    const auto within = [](std::int64_t length, int most) {
      return static_cast<int>(std::clamp<std::int64_t>(length, 1, most));
    };
    width = kept(within(std::int64_t{file.height} * like.width / like.height, file.width));
    height = kept(within(std::int64_t{file.width} * like.height / like.width, file.height));
  }
  from = middle_part(from, like.channels, file, width, height);
  if (like.decoding.framing != Framing::pad) return resize_into(from, inner, to);
  inner.width = std::clamp(rounded(1.0 * width / height * like.height), 1, like.width);
  inner.height = std::clamp(rounded(1.0 * height / width * like.width), 1, like.height);
  const std::size_t line = static_cast<std::size_t>(inner.width) * like.channels,
                    left = rounded((like.width - inner.width) / 2.0),
                    top = rounded((like.height - inner.height) / 2.0);
  std::vector<std::uint8_t> pixels(line * inner.height);
  resize_into(from, inner, pixels.data());
  std::fill_n(to, like.image_size(), 0);
  for (int row = 0; row < inner.height; ++row)
    std::copy_n(&pixels[row * line], line, to + ((top + row) * like.width + left) * like.channels);
}

}  // namespace

void frame_into(PixelView from, const Images& like, std::uint8_t* to) {
  frame_file(from, {from.width, from.height}, like, to);
}

void frame_into(const Picture& picture, const Images& like, std::uint8_t* to) {
  frame_file({picture.pixels.data(), picture.width, picture.height,
              static_cast<std::size_t>(picture.width) * picture.channels},
             picture.file_size(), like, to);
}

}  // namespace parsimony
