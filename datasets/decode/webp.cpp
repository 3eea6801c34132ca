// WebP by libwebp. An animation gives its first frame.
#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "datasets/decode/picture.h"
#include "datasets/files/input.h"

namespace parsimony {

StoredPicture decode_webp(std::string_view bytes, DeepSamples&) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  int width = 0, height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) != 0) Picture::check_size(width, height);
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  std::uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0)
    fail("it is a damaged or cut off WebP");
  StoredPicture stored{Picture::over_white(static_cast<int>(canvas.canvas_width),
                                           static_cast<int>(canvas.canvas_height), rgba, false)};
  const auto chunk = [&](const char* name) {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), name, 1, &found);
    const std::string_view data(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
    return data;
  };
  stored.orientation = exif_orientation(chunk("EXIF"));
  stored.profile = chunk("ICCP");
  stored.picture.has_more_pages = canvas.frame_count > 1;
  return stored;
}

}  // namespace parsimony
