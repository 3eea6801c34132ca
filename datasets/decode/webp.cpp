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
  if (WebPGetInfo(data.bytes, data.size, &width, &height) != 0) Picture::of_size(width, height);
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
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0)
    stored.orientation =
        exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return stored;
}

}  // namespace parsimony
