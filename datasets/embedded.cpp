#include "datasets/embedded.h"

#include <zlib.h>

#include "datasets/files/input.h"
#include "datasets/formats.h"
#include "datasets/image_files.h"

namespace parsimony {
namespace {

std::string unzip(const std::string& name) {
  const std::string_view packed = embedded_data_files().at(name);
  // A gzip stream ends with its unzipped length.
  std::string bytes(Cursor(packed.substr(packed.size() - 4)).little_endian<std::uint32_t>(), '\0');
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  const bool whole =
      inflateInit2(&stream, MAX_WBITS + 16) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  if (!whole) fail("the embedded {} is damaged", name);
  return bytes;
}

Images embedded_split(const std::string& split) {
  Images images = parse_idx_images(unzip(split + "-images-idx3-ubyte.gz"));
  images.labels = parse_idx_labels(unzip(split + "-labels-idx1-ubyte.gz"));
  return images;
}

}  // namespace

Dataset embedded_dataset(const ReadOptions& options) {
  Dataset data{"Fashion-MNIST sample",
               {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker",
                "Bag", "Ankle boot"},
               embedded_split("train"),
               embedded_split("t10k")};
  resize_arrays(data, options);
  return data;
}

}  // namespace parsimony
