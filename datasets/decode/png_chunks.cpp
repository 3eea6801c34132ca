#include "datasets/decode/png_chunks.h"

#include <arpa/inet.h>
#include <glib.h>
#include <zlib.h>

#include "datasets/decode/colour.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

// Of a chunk that has a name, then `gap` more bytes, and then compressed data.
std::string inflated(std::string_view chunk, std::size_t gap = 2) {
  constexpr uLongf most = 1 << 24;
  chunk.remove_prefix(std::min(chunk.find('\0') + gap, chunk.size()));
  for (uLongf room = 1 << 14; room <= most; room *= 4) {
    std::string data(room, '\0');
    uLongf size = room;
    const int status = uncompress(reinterpret_cast<Bytef*>(data.data()), &size,
                                  reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    if (status == Z_OK) return data.substr(0, size);
  }
  return "";
}

// ImageMagick writes EXIF as text: a line with a name, one with a length, and then hexadecimal.
std::string exif_from_text(std::string text) {
  text.erase(0, text.find('\n', text.find_first_of("0123456789")));
  std::erase_if(text, [](char c) { return !g_ascii_isxdigit(c); });
  std::string bytes;
  for (std::size_t i = 0; i + 1 < text.size(); i += 2)
    bytes +=
        static_cast<char>(16 * g_ascii_xdigit_value(text[i]) + g_ascii_xdigit_value(text[i + 1]));
  return bytes;
}

}  // namespace

void read_png_chunks(std::string_view png, StoredPicture& stored) {
  std::string of_codes;
  for (Cursor cursor(png.substr(8)); cursor.rest().size() >= 12;) {
    const std::size_t size = ntohl(cursor.little_endian<std::uint32_t>());
    const std::string_view kind = cursor.take(4), data = cursor.rest().substr(0, size);
    if (kind == "eXIf") stored.orientation = exif_orientation(data);
    if (kind == "iCCP") stored.profile = inflated(data);
    if (data.starts_with(std::string_view{"XML:com.adobe.xmp\0\1", 19}) && stored.orientation == 0)
      stored.orientation = xmp_orientation(inflated(data, 5));
    if (kind == "cICP" && size == 4) of_codes = profile_of_codes(data[0], data[1]);
    if (kind == "acTL") stored.picture.has_more_pages = true;
    if (data.starts_with("Raw profile type exif") && stored.orientation == 0)
      stored.orientation =
          exif_orientation(exif_from_text(kind == "zTXt" ? inflated(data) : std::string(data)));
    cursor.take(std::min(size + 4, cursor.rest().size()));
  }
  if (!of_codes.empty()) stored.profile = of_codes;
}

}  // namespace parsimony
