#include "datasets/framing.h"

#include <algorithm>
#include <cmath>

namespace parsimony {

// The sizes and places are those of Pillow's ImageOps.pad, whose halves round to even.
void frame_into(PixelView from, const Images& like, std::uint8_t* to) {
  Resizing inner{like.width, like.height, like.channels, like.decoding.bicubic};
  const auto rounded = [](double size) { return static_cast<int>(std::nearbyint(size)); };
  // Of the middle square `center` keeps 224 in 256. An image of the right size has been prepared
  // already.
  const bool trims = like.decoding.framing == Framing::center &&
                     (from.width != like.width || from.height != like.height);
  if (like.decoding.framing == Framing::crop || trims) {
    const auto kept = [&](int length) { return trims ? length - length / 8 : length; };
    const auto within = [](std::int64_t length, int most) {
      return static_cast<int>(std::clamp<std::int64_t>(length, 1, most));
    };
    const int width =
                  kept(within(std::int64_t{from.height} * like.width / like.height, from.width)),
              height =
                  kept(within(std::int64_t{from.width} * like.height / like.width, from.height));
    from.first += (from.height - height) / 2 * from.pitch +
                  static_cast<std::size_t>((from.width - width) / 2) * like.channels;
    from = {from.first, width, height, from.pitch};
  }
  if (like.decoding.framing != Framing::pad) return resize_into(from, inner, to);
  inner.width = std::clamp(rounded(1.0 * from.width / from.height * like.height), 1, like.width);
  inner.height = std::clamp(rounded(1.0 * from.height / from.width * like.width), 1, like.height);
  const std::size_t line = static_cast<std::size_t>(inner.width) * like.channels,
                    left = rounded((like.width - inner.width) / 2.0),
                    top = rounded((like.height - inner.height) / 2.0);
  std::vector<std::uint8_t> pixels(line * inner.height);
  resize_into(from, inner, pixels.data());
  std::fill_n(to, like.image_size(), 0);
  for (int row = 0; row < inner.height; ++row)
    std::copy_n(&pixels[row * line], line, to + ((top + row) * like.width + left) * like.channels);
}

}  // namespace parsimony
