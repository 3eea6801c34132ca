// Netpbm's bitmaps (P1, P4), grey maps (P2, P5) and colour maps (P3, P6), as text and as bytes.
#include <algorithm>
#include <charconv>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

unsigned take_number(Cursor& cursor, std::size_t most_digits = 10) {
  for (bool in_comment = false;; cursor.take(1)) {
    if (cursor.rest().empty()) fail("it is cut off");
    const char c = cursor.rest()[0];
    in_comment = (in_comment || c == '#') && c != '\n' && c != '\r';
    if (!in_comment && std::isspace(static_cast<unsigned char>(c)) == 0) break;
  }
  const std::string_view digits = cursor.rest().substr(0, most_digits);
  unsigned value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{}) fail("it is a damaged PNM");
  cursor.take(end - digits.begin());
  return value;
}

}  // namespace

StoredPicture decode_pnm(std::string_view bytes, DeepSamples& deep) {
  Cursor cursor(bytes);
  const int kind = cursor.take(2)[1] - '0', channels = kind % 3 == 0 ? 3 : 1;
  const bool text = kind <= 3, bitmap = kind % 3 == 1;
  const unsigned width = take_number(cursor), height = take_number(cursor),
                 maxval = bitmap ? 1 : take_number(cursor);
  if (maxval < 1 || maxval > 65535) fail("its maxval is {}", maxval);
  Picture picture = Picture::of_size(width, height);
  const std::size_t pitch = bitmap ? (width + 7) / 8 : width * channels * (maxval > 255 ? 2 : 1);
  if (!text && cursor.rest().size() <= pitch * height) fail("it is cut off");
  const auto* line = reinterpret_cast<const std::uint8_t*>(cursor.rest().data()) + 1;
  const auto sample = [&](std::size_t i) -> unsigned {
    if (text) return take_number(cursor, bitmap ? 1 : 10);
    if (bitmap) return line[i / 8] >> (7 - i % 8) & 1;
    return maxval > 255 ? line[2 * i] << 8 | line[2 * i + 1] : line[i];
  };
  for (int row = 0; row < picture.height; ++row, line += text ? 0 : pitch) {
    for (std::size_t i = 0; i < std::size_t{width} * channels; ++i) {
      const unsigned value = std::min(sample(i), maxval);
      unsigned level = (255 * value + maxval / 2) / maxval;
      if (maxval == 65535) {
        const unsigned shifted = deep.level(static_cast<int>(value));
        if (deep.bit_depth < 16) level = shifted;
      }
      std::fill_n(picture.at(row, 0) + i * (3 / channels), 3 / channels,
                  bitmap ? 255 - level : level);
    }
  }
  return {std::move(picture)};
}

}  // namespace parsimony
